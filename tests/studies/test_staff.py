from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from matplotlib.figure import Figure
from textbook import OneStep, queue_model

import flowtwin
from flowtwin import report
from flowtwin.engine.queue_replay import serve
from flowtwin.engine.shifts import Shifts
from flowtwin.report.decision_pages import proposal_headline, write_proposal
from flowtwin.simulation.variants import TwinVariant
from flowtwin.staffing.recovered_pool import PoolFindings
from flowtwin.studies.shift_patterns import ShiftPatterns
from flowtwin.studies.targets import Target
from flowtwin.variation import VARIANTS

OPTIONS = {"days": 7, "workers": flowtwin.Workers(1), "shift_hours": 12}
EVENING = np.tile(np.where((np.arange(24) >= 14) & (np.arange(24) < 23), 3.0, 0.6), 7)


@pytest.fixture(autouse=True)
def narrow_search(monkeypatch):
    monkeypatch.setattr("flowtwin.studies.roster_proposal.CASES_PER_ROUND", 0)
    monkeypatch.setattr("flowtwin.studies.shift_patterns.ANNEALING_STEPS", 600)


def desk(twin, patience=None):
    """One desk, with 20 minutes of work for each case and a busy evening."""
    model = queue_model(1, OneStep(20), 2, patience=patience)
    model = replace(model, arrivals=replace(model.arrivals, per_hour=EVENING))
    no_error = TwinVariant(1.0, np.ones(2), np.zeros(2), {})
    model = replace(model, variants=(no_error,) * VARIANTS)
    pools = {"staff": PoolFindings(1000, 1.0, 20.0, 0.0, 0.0, 0.0, 0.0, 1.0, "recorded", ())}
    return replace(twin, current=model, earlier=None, validation=None, record=replace(twin.record, pools=pools))


def mean_stay(cover, hours=24 * 200):
    """By a plain first-come-first-served queue, always with the same cases."""
    rng = np.random.default_rng(0)
    starts = np.arange(hours) * 60.0
    ready = np.repeat(starts, rng.poisson(np.resize(EVENING, hours)))
    ready, service = np.sort(ready + rng.uniform(0, 60, len(ready))), rng.exponential(20, len(ready))
    start = serve(ready, ready, service, Shifts(starts, np.resize(cover, hours)))
    return (start + service - ready).mean()


def test_the_search_finds_the_optimum_of_a_case_small_enough_to_enumerate(twin, tmp_path):
    small, shifts = desk(twin), ShiftPatterns(12, 1, np.ones(24), 1, 0)
    covers = {shifts.cover(np.array(s)) for count in (1, 2, 3) for s in combinations_with_replacement(range(24), count)}
    covers = sorted(cover for cover in covers if min(cover) >= 1)
    stay = {cover: mean_stay(cover) for cover in covers}
    fewest = min(sum(cover) for cover in covers if stay[cover] <= 34)

    proposal = flowtwin.staff(small, "staff", ["los_mean<=34"], **OPTIONS)
    assert (proposal.met, proposal.hours, fewest) == (True, 36, 36)
    assert stay[shifts.cover(np.array(proposal.starts))] <= 1.015 * min(stay.values())
    for plot in (report.plot_cover, report.plot_trade_off):
        ax = Figure().add_subplot()
        assert plot(proposal, ax=ax) is ax
        assert ax.has_data()
    write_proposal(proposal, tmp_path)
    week = flowtwin.read_roster(tmp_path / "roster.csv", ["Serve"]).pools[0].week
    assert tuple(week[: 24 * 60 : 60]) == shifts.cover(np.array(proposal.starts))


def test_a_budget_is_spent_on_the_busy_hours(twin):
    proposal = flowtwin.staff(desk(twin), "staff", ["los_mean<=5"], hours=40, **OPTIONS)
    cover = ShiftPatterns(12, 1, np.ones(24), 1, 0).cover(np.array(proposal.starts))
    assert (proposal.hours, proposal.met, cover[18], cover[6]) == (36, False, 2, 1)


def test_a_roster_cannot_win_by_driving_patients_away(twin):
    impatient = desk(twin, patience=10)
    capped = flowtwin.staff(impatient, "staff", ["tpia_mean<=30"], max_left_share=0.2, **OPTIONS)
    free = flowtwin.staff(impatient, "staff", ["tpia_mean<=30"], max_left_share=1, **OPTIONS)
    assert (free.hours, capped.hours) == (24, 36)


def test_it_says_so_when_no_roster_can_meet_the_target(twin, tmp_path):
    proposal = flowtwin.staff(desk(twin), "staff", ["los_mean<=10"], **OPTIONS)
    write_proposal(proposal, tmp_path)
    assert proposal_headline(proposal).startswith('No roster for "staff" keeps the mean length of stay at 10.0 minutes')
    assert not (tmp_path / "roster.csv").exists()


def test_the_quick_model_of_a_steady_queue_is_erlang_c():
    assert ShiftPatterns(8, 1, np.full(24, 2.0), 10, 0).mean_queue((3,) * 24) == pytest.approx(8 / 9, rel=0.01)


def test_targets_are_read_as_people_write_them():
    assert Target.parse(" Within_Target_Share >= 90% ", ["within_target_share"]) == Target(
        "within_target_share", 0.9, False
    )


@pytest.mark.parametrize(
    ("pool", "target", "message"),
    [
        ("doctors", "los_mean<=9", '"physicians"'),
        ("physicians", "wait<=9", '"tpia_p90"'),
        ("physicians", "fast", "in quotes"),
        ("physicians", "utilisation[physicians]>=0.5", "Turn the sign"),
    ],
)
def test_an_unknown_pool_or_kpi_is_refused_at_once(twin, pool, target, message):
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.staff(twin, pool, [target], progress=lambda *_: pytest.fail("work began"))


def test_overload_of_another_pool_does_not_rule_a_roster_out(twin):
    small = desk(twin)
    staffing = small.current.staffing
    idle = replace(
        staffing.queues[0],
        roster=replace(staffing.queues[0].roster, name="other", activities=()),
        credit=np.zeros((0, 3)),
    )
    model = replace(small.current, staffing=replace(staffing, queues=(*staffing.queues, idle)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowtwin.studies.roster_search.overload", lambda _: {"other": "Overloaded"})
        patch.setattr("flowtwin.studies.whatif.overload", lambda _: {"other": "Overloaded"})
        proposal = flowtwin.staff(replace(small, current=model), "staff", ["los_mean<=500"], **OPTIONS)
    assert (proposal.met, proposal.hours, proposal.study.scenarios[1].warnings[0]) == (True, 24, "Overloaded")
