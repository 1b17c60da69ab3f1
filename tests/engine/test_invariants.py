"""What holds in any department, tried on seeded random ones that have every kind of need."""

import numpy as np
import pytest
from by_hand import LEFT, Cycle, completions, poisson, run, servers, usage

from flowtwin.engine.queue_replay import recover_starts, serve
from flowtwin.engine.shifts import Servers
from flowtwin.engine.tasks import END_OF_VISIT, Need, Plan, Task
from flowtwin.errors import SimulationError
from flowtwin.state.occupancy import present_at

PATIENTS = 150
RESOURCES = 4


def random_department(seed, ordered):
    """With `ordered`, only the first task takes a bed, and staff are asked for in one order: nobody can be stuck."""
    rng = np.random.default_rng(seed)
    whole = np.round if seed % 2 else np.asarray  # Whole minutes make many things happen at once.
    resources = {
        f"pool {number}": [
            servers(*rng.permutation([rng.integers(1, 4), rng.integers(3)]), minutes=120),
            *(servers(1, rng.integers(2), takes=rng.random(PATIENTS) < 0.4) for _ in range(rng.integers(3))),
        ]
        for number in range(RESOURCES)
    }

    def need(resource, kept):
        until = [END_OF_VISIT, frozenset({int(rng.integers(6))})][rng.integers(2)] if kept else None
        return Need(int(resource), float(whole(rng.exponential(2))), float(rng.choice([0, 30, 1e7])), until)

    def task(position):
        if ordered:
            wanted = np.flatnonzero(rng.random(RESOURCES) < [0.8 * (position == 0), 0.3, 0.3, 0.3])
            needs = tuple(need(resource, kept=resource == 0) for resource in wanted)
        else:
            needs = tuple(need(each, rng.random() < 0.3) for each in rng.permutation(RESOURCES)[: rng.integers(3)])
        after = (0, *np.flatnonzero(rng.random(position) < 0.4).tolist()) if position and rng.random() < 0.5 else None
        patience = float(whole(rng.exponential(60))) if rng.random() < 0.2 else np.inf
        for each in needs:
            each.patience = patience
        return Task(position, float(whole(rng.exponential(8))), needs, LEFT, after)

    def plan():
        tasks = [task(position) for position in range(rng.integers(1, 7))]
        try:
            Plan.of(tasks)
        except ValueError:
            return plan()
        return tasks

    plans = [plan() for _ in range(PATIENTS)]
    return resources, whole(poisson(rng, 0.05, PATIENTS)), plans


def check_servers(flow, resources):
    for number, groups in enumerate(resources.values()):
        used = usage(flow, number)
        assert not flow.resources[number].waiting
        assert flow.resources[number]._not_held == flow.resources[number]._on_duty, "all is given back"
        for group, own in used[used["group"] >= 0].groupby("group"):
            on_duty = groups[group].rota.shifts(0, own["ended"].max() + 1)
            allowed = on_duty.at(own["granted"].to_numpy() + 1e-9)
            busy = present_at(own["granted"].to_numpy() + 1e-9, own["granted"].to_numpy(), own["ended"].to_numpy())
            assert (busy <= allowed).all(), "no server is used twice"
            assert groups[group].takes is None or groups[group].takes[own["case"]].all()
        check_nobody_waits_for_an_idle_server(used, groups)


def check_nobody_waits_for_an_idle_server(used, groups):
    waited_until = used["granted"].fillna(used["ended"])
    moments = np.unique([*used["requested"], *waited_until, *used["ended"], *np.arange(0, used["ended"].max(), 120)])
    moments += 1e-6
    for number, group in enumerate(groups):
        own = used[used["group"] == number]
        idle = present_at(moments, own["granted"], own["ended"]) < group.rota.shifts(0, moments[-1] + 1).at(moments)
        eligible = np.ones(len(used), dtype=bool) if group.takes is None else group.takes[used["case"]]
        assert not present_at(moments[idle], used["requested"][eligible], waited_until[eligible]).any()


def check_visits(flow, arrivals, plans):
    departures = flow.departure_times(PATIENTS)
    assert np.isfinite(departures).all(), "everyone leaves"
    servers_of = [
        {case: own[["granted", "ended"]].to_numpy() for case, own in usage(flow, number).groupby("case")}
        for number in range(RESOURCES)
    ]
    for case, own in completions(flow).groupby("case"):
        done = dict(zip(own["activity"], own["done"], strict=True))
        assert len(done) == len(own)
        assert own["done"].is_monotonic_increasing
        assert own["done"].iloc[-1] == pytest.approx(departures[case])
        assert LEFT in done or len(done) == len(plans[case])
        for task in (task for task in plans[case] if task.activity in done):
            after = range(task.activity)[-1:] if task.after is None else task.after
            ready = max((done[earlier] for earlier in after), default=arrivals[case])
            assert done[task.activity] >= ready + task.minutes - 1e-6
            for need in task.needs:
                had = servers_of[need.resource].get(case)
                start = done[task.activity] - task.minutes
                assert ((had[:, 0] <= start + 1e-6) & (had[:, 1] >= done[task.activity] - 1e-6)).any(), (
                    "it had its needs"
                )
            assert task.needs or done[task.activity] == pytest.approx(ready + task.minutes)


@pytest.mark.parametrize("seed", range(12))
def test_no_server_is_used_twice_all_is_given_back_and_everyone_leaves(seed):
    resources, arrivals, plans = random_department(seed, ordered=True)
    flow = run(resources, arrivals, plans)
    check_servers(flow, resources)
    check_visits(flow, arrivals, plans)


@pytest.mark.parametrize("seed", range(4))
def test_serving_at_once_is_only_a_shortcut(seed, monkeypatch):
    quick = run(*random_department(seed, ordered=True))
    monkeypatch.setattr("flowtwin.engine.resource.Resource.serve_at_once", lambda *_: False)
    np.testing.assert_allclose(completions(run(*random_department(seed, ordered=True))), completions(quick))


def test_any_order_of_needs_either_runs_to_its_end_or_names_a_true_deadlock(monkeypatch):
    outcomes = set()
    for seed in range(20):
        resources, arrivals, plans = random_department(seed, ordered=False)
        try:
            flow = run(resources, arrivals, plans)
        except SimulationError as error:
            outcomes.add(str(error).split(":")[0])
            with monkeypatch.context() as patch:
                patch.setattr("flowtwin.engine.patient_flow.PatientFlow.check", still_there_after_a_month)
                with pytest.raises(TimeoutError):
                    run(resources, arrivals, plans)
        else:
            outcomes.add("ended")
            check_servers(flow, resources)
            check_visits(flow, arrivals, plans)
    assert outcomes == {"Deadlock", "ended"}


def still_there_after_a_month(flow):
    if flow.env.now > 30 * 1440:
        raise TimeoutError


@pytest.mark.parametrize("seed", range(4))
def test_the_compiled_replay_and_the_recovery_of_starts_agree_with_the_simulation(seed):
    rng = np.random.default_rng(seed)
    ready = poisson(rng, 0.12, 2000)
    minutes = rng.exponential(12, len(ready))
    credit = rng.choice([0.0, 20.0, 1e7], len(ready))
    plans = [[Task(0, own, (Need(0, 3.0, ahead),))] for own, ahead in zip(minutes, credit, strict=True)]
    steps = completions(run({"staff": [servers(3, 0, 4)]}, ready, plans))
    shifts = Cycle((3, 0, 4)).shifts(0, steps["done"].max())
    np.testing.assert_allclose(serve(ready, ready - credit, minutes + 3, shifts), steps["start"])
    recovered = recover_starts(ready, steps["done"].to_numpy(), 3.0, Servers((shifts,))).start
    np.testing.assert_allclose(np.sort(recovered), np.sort(steps["start"]))
