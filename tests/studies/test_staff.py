from dataclasses import replace
from itertools import combinations_with_replacement
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from textbook import OneStep, queue_model

import flowtwin
from flowtwin import report
from flowtwin.engine.queue_replay import serve
from flowtwin.engine.shifts import Shifts
from flowtwin.report.proposal_page import proposal_headline, write_proposal
from flowtwin.simulation.variants import TwinVariant
from flowtwin.studies.roster_search import RosterSearch
from flowtwin.studies.shift_patterns import FixedNumbers, ShiftPatterns
from flowtwin.studies.targets import Target
from flowtwin.variation import VARIANTS

OPTIONS = {"days": 7, "workers": flowtwin.Workers(1), "shift_hours": 12}
EVENING = np.tile(np.where((np.arange(24) >= 14) & (np.arange(24) < 23), 3.0, 0.6), 7)


def desk(twin, patience=None):
    """One desk, with 20 minutes of work for each case and a busy evening."""
    model = queue_model(1, OneStep(20), 2, patience=patience)
    model = replace(model, arrivals=replace(model.arrivals, per_hour=EVENING))
    no_error = TwinVariant(1.0, np.ones(2), np.zeros(2), {})
    model = replace(model, variants=(no_error,) * VARIANTS)
    return replace(twin, current=model, earlier=None, validation=None)


def cover_of(proposal):
    return tuple(proposal.whole.pools[0].week[: 24 * 60 : 60].tolist())


def mean_stay(cover, hours=24 * 200):
    """By a plain first-come-first-served queue, always with the same cases."""
    rng = np.random.default_rng(0)
    starts = np.arange(hours) * 60.0
    ready = np.repeat(starts, rng.poisson(np.resize(EVENING, hours)))
    ready, service = np.sort(ready + rng.uniform(0, 60, len(ready))), rng.exponential(20, len(ready))
    start = serve(ready, ready, service, Shifts(starts, np.resize(cover, hours)))
    return (start + service - ready).mean()


def test_the_search_finds_the_optimum_of_a_case_small_enough_to_enumerate(twin, tmp_path):
    small, shifts = desk(twin), ShiftPatterns(12, 1, np.ones(24), np.ones(24), 1, 0)
    covers = {
        shifts.of(np.bincount(s, minlength=24)).cover
        for count in (1, 2, 3)
        for s in combinations_with_replacement(range(24), count)
    }
    covers = sorted(cover for cover in covers if min(cover) >= 1)
    stay = {cover: mean_stay(cover) for cover in covers}
    fewest = min(sum(cover) for cover in covers if stay[cover] <= 34)

    proposal = flowtwin.staff(small, "staff", ["los_mean<=34"], **OPTIONS)
    assert (proposal.met, proposal.hours, fewest) == (True, 36, 36)
    assert stay[cover_of(proposal)] <= 1.015 * min(stay.values())
    for plot in (report.plot_cover, report.plot_trade_off):
        ax = Figure().add_subplot()
        assert plot(proposal, ax=ax) is ax
        assert ax.has_data()
    write_proposal(proposal, tmp_path)
    week = flowtwin.read_roster(tmp_path / "roster.csv", ["Serve"]).pools[0].week
    assert tuple(week[: 24 * 60 : 60]) == cover_of(proposal)


def test_a_budget_is_spent_on_the_busy_hours(twin):
    proposal = flowtwin.staff(desk(twin), "staff", ["los_mean<=5"], hours=40, **OPTIONS)
    cover = cover_of(proposal)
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
    assert ShiftPatterns(8, 1, np.full(24, 2.0), np.ones(24), 10, 0).mean_queue((3,) * 24) == pytest.approx(
        8 / 9, rel=0.01
    )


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
        patch.setattr("flowtwin.studies.scenario_result.overload", lambda _: {"other": "Overloaded"})
        proposal = flowtwin.staff(replace(small, current=model), "staff", ["los_mean<=500"], **OPTIONS)
    assert (proposal.met, proposal.hours, proposal.study.scenarios[1].warnings[0]) == (True, 24, "Overloaded")


def test_the_search_of_two_pools_finds_the_cheapest_pair_on_a_known_surface():
    def stay(beds, shifts):
        return 900 / max(beds - 9.5, 0.01) + 600 / max(shifts - 7.5, 0.01)

    def simulate(placings):
        figures = {"los_mean": stay(*(each.count for each in placings)), "left_share": 0.0}
        return [SimpleNamespace(profile=SimpleNamespace(kpis=figures), loads={}, exploded=False)]

    patterns = {
        "beds": FixedNumbers(np.full(24, 10.0), np.full(24, 20)),
        "staff": ShiftPatterns(8, 1, np.full(24, 2.5), np.full(24, 150), 20, 0),
    }
    for limit in (200, 300, 450):
        search = RosterSearch(patterns, simulate, [Target("los_mean", limit)], Target("left_share", 1), breadth=0)
        least = min(
            480 * beds + 1200 * shifts for beds in range(40) for shifts in range(40) if stay(beds, shifts) <= limit
        )
        assert search.cheapest((12, 9)).cost == pytest.approx(7 * least)


def test_a_week_gets_its_shifts_on_its_busy_days_and_off_its_dear_hours():
    load = np.repeat([4.0, 2, 2, 2, 2, 2, 2], 24)
    cost = np.repeat([1.0, 1, 1, 3, 1, 1, 1], 24)
    by_day = np.reshape(ShiftPatterns(12, 1, load, cost, 20, 0.01).placing(48).cover, (7, 24)).mean(axis=1)
    assert (by_day.argmax(), by_day.argmin()) == (0, 3)


def test_a_plan_is_as_sure_as_the_error_of_the_fit_allows(twin):
    small = desk(twin)
    variants = tuple(TwinVariant(1.0, np.full(2, 1 + error), np.zeros(2), {}) for error in np.repeat([0.15, -0.15], 4))
    unsure = replace(small, current=replace(small.current, variants=variants))
    even, sure = (flowtwin.staff(unsure, "staff", "los_mean<=28", confidence=each, **OPTIONS) for each in (0.5, 0.9))
    assert 0.5 <= even.chance < 0.9 <= sure.chance
    assert even.hours < sure.hours


def test_a_plan_for_a_scenario_allows_for_what_it_takes_away(twin):
    strike = flowtwin.Scenario("strike", capacity={"pool": "staff", "change": -1})
    proposal = flowtwin.staff(desk(twin), "staff", "los_mean<=500", scenario=strike, **OPTIONS)
    assert [result.scenario.name for result in proposal.study.scenarios] == [
        "baseline",
        "strike, as staffed today",
        "proposed",
    ]
    assert cover_of(proposal) == (2,) * 24


def test_several_pools_need_their_costs(twin):
    with pytest.raises(flowtwin.InputError, match='--cost "imaging=50"'):
        flowtwin.staff(twin, ["physicians", "imaging"], "los_mean<=99", costs={"physicians": 1})


@pytest.mark.parametrize(
    ("table", "message"), [({"servers": 4}, "being planned"), ({"change": 1, "dates": "2027-01-11"}, "every week")]
)
def test_a_scenario_that_would_overrule_or_thin_out_the_plan_is_refused(twin, table, message):
    scenario = flowtwin.Scenario("s", capacity={"pool": "physicians"} | table)
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.staff(twin, "physicians", "los_mean<=999", scenario=scenario)


def test_several_targets_share_the_risk(twin):
    small = desk(twin)
    variants = tuple(TwinVariant(1.0, np.full(2, 1 + error), np.zeros(2), {}) for error in np.repeat([0.1, -0.1], 4))
    unsure = replace(small, current=replace(small.current, variants=variants))
    proposal = flowtwin.staff(unsure, "staff", ["los_mean<=31", "los_median<=23", "los_p90<=68"], **OPTIONS)
    assert proposal.met
