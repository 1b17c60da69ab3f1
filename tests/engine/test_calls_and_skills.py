"""Servers who come for a queue, and servers who help with another's, against formulas and cases worked by hand."""

import numpy as np
import pytest
from by_hand import completions, poisson, run, servers, usage

from flowtwin.engine.call_in import CallIn
from flowtwin.engine.lines import Eligibility
from flowtwin.engine.resource import Skill
from flowtwin.engine.tasks import Need, Task
from flowtwin.state.occupancy import present_at

TRIAGE, SEEN = range(2)
NURSES, DOCTORS = range(2)


def with_call(call):
    return lambda built: setattr(built[0], "calls", [call])


def with_skill(helper, helped, eligible, **terms):
    return lambda built: built[helper].learn(Skill(built[helper], built[helped], {0: eligible}, **terms))


def one_step(minutes, resource=0, activity=0):
    return [[Task(activity, each, (Need(resource),))] for each in minutes]


def test_a_second_server_for_a_queue_of_three_gives_the_wait_of_its_markov_chain():
    # The states are (present, busy). A second starts only when three wait, and the first to finish then goes.
    arrival, service, most = 0.08, 0.1, 60
    states = [(0, 0), *((n, 1) for n in (1, 2, 3)), *((n, 2) for n in range(2, most))]
    rates = np.zeros((len(states),) * 2)
    for n, busy in states:
        after_arrival = (n + 1, 2 if busy == 2 or n == 3 else 1)
        after_service = (n - 1, 2 if busy == 2 and n - 2 >= 3 else min(n - 1, 1))
        for state, rate in ((after_arrival, arrival), (after_service, busy * service)):
            if state in states:
                rates[states.index((n, busy)), states.index(state)] += rate
    balance = np.vstack([(rates - np.diag(rates.sum(axis=1))).T, np.ones(len(states))])
    chances = np.linalg.lstsq(balance, np.eye(len(balance))[-1], rcond=None)[0]
    wait = chances @ [n - busy for n, busy in states] / arrival

    rng = np.random.default_rng(0)
    plans = one_step(rng.exponential(1 / service, 20_000))
    used = usage(
        run({"staff": [servers(1)]}, poisson(rng, arrival, len(plans)), plans, prepare=with_call(CallIn(0, 1, 3))), 0
    )
    assert (used["granted"] - used["requested"]).mean() == pytest.approx(wait, rel=0.04)


def test_someone_who_is_called_comes_late_stays_the_least_time_and_is_called_again():
    call = CallIn(0, 1, waiting=2, delay=30, least_stay=100)
    arrivals = [0, 1, 2, 90, 91, 500, 501, 502]
    flow = run({"staff": [servers(1)]}, arrivals, one_step([60, 10, 10, 60, 10, 20, 5, 600]), prepare=with_call(call))
    assert completions(flow)["start"].tolist() == [0, 32, 42, 90, 91, 500, 520, 525]
    assert call.moments == [32, 132]
    flow.env.run(700)
    assert call.moments == [32, 132, 532, 632], "The queue had gone, but the call had not."


def test_a_rule_fires_only_when_it_may():
    call = CallIn(0, 1, waiting=1, may_call=lambda now: now >= 100)
    flow = run({"staff": [servers(1)]}, [0, 1, 100, 101], one_step([10] * 4), prepare=with_call(call))
    assert completions(flow)["start"].tolist() == [0, 10, 100, 101]


def test_a_new_pool_that_may_do_all_the_work_is_as_good_as_more_servers():
    rng = np.random.default_rng(1)
    arrivals = poisson(rng, 0.25, 2000)
    plans = one_step(rng.exponential(10, len(arrivals)))
    helped = run(
        {"a": [servers(2)], "b": [servers(1)]}, arrivals, plans, prepare=with_skill(1, 0, Eligibility(), preferred=True)
    )
    np.testing.assert_allclose(completions(helped), completions(run({"a": [servers(3)]}, arrivals, plans)))


def test_a_preferred_helper_takes_only_its_cases_and_its_own_time():
    minor = np.array([False, True, True, False, False])
    skill = with_skill(1, 0, Eligibility(minor), factor=1.5, preferred=True)
    flow = run({"doctors": [servers(1)], "new": [servers(1)]}, [0, 20, 21, 22, 23], one_step([10] * 5), prepare=skill)
    assert completions(flow)["done"].tolist() == [10, 35, 31, 41, 51]
    assert flow.resources[1].usage().work.case.tolist() == [1]
    assert len(flow.resources[0].usage().queue.case) == 5


@pytest.mark.parametrize("seed", range(3))
def test_helpers_serve_their_own_first_never_two_at_once_and_never_idle_while_they_could_help(seed):
    rng = np.random.default_rng(seed)
    arrivals = poisson(rng, 0.13, 600)
    minor = rng.random(len(arrivals)) < 0.6
    plans = [
        [Task(TRIAGE, triage, (Need(NURSES, 1.0),)), Task(SEEN, seen, (Need(DOCTORS, 2.0),))]
        for triage, seen in rng.exponential([6, 9], (len(arrivals), 2)).tolist()
    ]
    skill = with_skill(DOCTORS, NURSES, Eligibility(minor, frozenset({TRIAGE})), factor=0.8)
    flow = run({"nurses": [servers(1)], "doctors": [servers(2)]}, arrivals, plans, prepare=skill)
    nurses, doctors = (resource.usage() for resource in flow.resources)
    helping = doctors.at(np.isnan(doctors.requested))
    assert len(helping.case) > 20
    assert minor[helping.case].all()
    assert not present_at(helping.granted + 1e-9, doctors.queue.requested, doctors.queue.granted).any()
    assert present_at(helping.granted + 1e-9, nurses.work.granted, nurses.work.ended).all()
    moments = np.concatenate([doctors.granted, doctors.ended, nurses.requested]) + 1e-9
    busy = present_at(moments, doctors.work.granted, doctors.work.ended)
    waiting = nurses.at(minor[nurses.case])
    assert busy.max() == 2
    assert not present_at(moments[busy < 2], waiting.requested, waiting.granted).any()


def test_a_rule_never_counts_someone_whom_a_free_server_takes():
    call = CallIn(0, 1, waiting=1, least_stay=60)

    def prepare(built):
        with_call(call)(built)
        with_skill(1, 0, Eligibility())(built)

    flow = run(
        {"staff": [servers(1)], "helpers": [servers(1)]}, [1, 2, 50, 51, 52], one_step([10] * 5), prepare=prepare
    )
    assert completions(flow)["start"].tolist() == [1, 2, 50, 51, 52]
    assert call.moments[0] == 52
