"""One simulated day, patient by patient, to be watched. None of its patients is real."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import pandas as pd

from flowtwin.clock import DAY
from flowtwin.errors import SimulationError, within
from flowtwin.logs.kpis import times_to_be_seen
from flowtwin.logs.names import find_name
from flowtwin.scenarios import BASELINE, Scenario
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate
from flowtwin.simulation.simulated import Simulated
from flowtwin.staffing.roster import PoolRoster
from flowtwin.studies.boarding import boarding_steps
from flowtwin.studies.design import MOST_DAYS, design_study
from flowtwin.studies.scorecards import Names, as_names
from flowtwin.twin.twin import Twin

SPELL_COLUMNS = ["patient", "state", "pool", "bed", "since", "until"]
WAITING, IN_CARE, BOARDING, CLEANING, LEFT = "waiting", "in care", "boarding", "cleaning", "left unseen"

_Spell = tuple[int, str, str | None, float, float, float]


@dataclass(frozen=True)
class SimulatedDay:
    """Times are minutes from its midnight.

    `spells` has a row for each stretch in which a `patient` is in one `state`: waiting, in care or boarding. One who
    has a bed has its `pool` and its number, `bed`, and leaves it in the state cleaning. One who left unseen is in that
    state for the rest of the day. `on_duty` has the rostered servers of each pool in each minute.
    """

    spells: pd.DataFrame
    on_duty: pd.DataFrame


def simulate_day(
    twin: Twin, scenario: Scenario = BASELINE, *, day: int = 0, seed: int = 0, boarding: Names = ()
) -> SimulatedDay:
    """Day 0 is a Monday. On one `day` all scenarios have the same patients, but for any that they add or remove."""
    within("day", day, 0, MOST_DAYS)
    model = twin.current
    conditions = twin.conditions(scenario)
    steps = tuple(find_name(name, model.activities, "activity", "boarding") for name in as_names(boarding))
    week, weekday = divmod(day, 7)
    design = design_study(model, 7, None, 1, seed, conditions.peak_arrival_factor)
    result = next(simulate(model, [Replication(conditions, design.demand, seed, week)]))
    if result.exploded:
        raise SimulationError("Thousands would be present at once, so there is no day to watch.")
    midnight = design.first_day + weekday * DAY
    pools = conditions.roster.pools if conditions.roster else ()
    beds = pd.concat([_no_beds(), *(_beds(result, pool, midnight) for pool in pools if pool.is_held)])
    spells = pd.DataFrame(_spells(result, beds, steps or boarding_steps(model), midnight), columns=SPELL_COLUMNS)
    spells[["since", "until"]] = (spells[["since", "until"]].astype(float) - midnight).clip(0, DAY)
    minutes = midnight + np.arange(DAY)
    on_duty = {
        pool.name: sum(each.shifts(midnight, midnight + DAY).at(minutes) for each in pool.groups) for pool in pools
    }
    return SimulatedDay(spells[spells["until"] > spells["since"]].reset_index(drop=True), pd.DataFrame(on_duty))


def _no_beds() -> pd.DataFrame:
    return pd.DataFrame({"patient": [], "since": [], "until": [], "clean": [], "bed": []}).assign(pool="")


def _beds(result: Simulated, pool: PoolRoster, midnight: float) -> pd.DataFrame:
    """Each use of a bed that day: `since` and `until` when a `patient` keeps it, and when it is `clean` again."""
    usage = result.usage[pool.name].work
    usage = usage.at((usage.granted < midnight + DAY) & (usage.ended > midnight))
    releases = result.stretches(pool.held_until or ())
    clean_at: dict[int, float] = {}
    rows = []
    for since, patient, clean in sorted(zip(usage.granted, usage.case, usage.ended, strict=True)):
        bed = next(number for number in count() if clean_at.get(number, since) <= since)
        clean_at[bed] = clean
        stamps = releases["until"][(releases["patient"] == patient) & (releases["until"] >= since)]
        rows.append((patient, since, min(*stamps, result.departure[patient], clean), clean, bed, pool.name))
    return pd.DataFrame(rows, columns=_no_beds().columns)


def _waits(result: Simulated) -> pd.DataFrame:
    """A twin with no roster has no queues, and there all who have not been seen are waiting."""
    log = result.everyone
    queues = [usage.queue for usage in result.usage.values()]
    waits = [{"patient": each.case, "since": each.requested, "until": each.waited_until} for each in queues]
    unseen = {"patient": result.logged, "since": log.arrival, "until": log.arrival + times_to_be_seen(log)}
    return pd.concat([*map(pd.DataFrame, waits or [unseen]), result.stretches(log.options.left)]).dropna()


def _spells(result: Simulated, beds: pd.DataFrame, boarding: tuple[str, ...], midnight: float) -> Iterator[_Spell]:
    end = midnight + DAY
    present = np.flatnonzero((result.arrival < end) & (result.departure > midnight)).tolist()
    tables = {WAITING: _waits(result), BOARDING: result.stretches(boarding), IN_CARE: beds}
    by_patient: dict[int, list] = {patient: [] for patient in present}
    for state, table in tables.items():
        for row in table[table["patient"].isin(present)].itertuples():
            by_patient[int(row.patient)].append((state, row))
    for patient, stretches in by_patient.items():
        edges = {result.arrival[patient], min(result.departure[patient], end)}
        edges |= {edge for _, row in stretches for edge in (row.since, row.until)}
        for since, until in pairwise(sorted(edges)):
            holding = [(state, row) for state, row in stretches if row.since <= since < row.until]
            state = holding[0][0] if holding else IN_CARE
            places = [(row.pool, row.bed) for kind, row in holding if kind == IN_CARE]
            yield from ((patient, state, *place, since, until) for place in places or [(None, np.nan)])
    for row in beds.itertuples():
        yield int(row.patient), CLEANING, row.pool, row.bed, row.until, row.clean
    for row in result.stretches(result.everyone.options.left).itertuples():
        if row.until >= midnight:
            yield row.patient, LEFT, None, np.nan, row.until, end
