"""Finds why a department is slow, by trying what would make it quicker.

The longest queue need not be the limit: beds fill with patients who wait for a physician. Nor does one more server
tell, since one bed is a far smaller step than one physician. The limit is the pool whose queue, taken away, would
shorten stays most.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from flowtwin.errors import InputError, SimulationError
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays, left_unseen, mean_of
from flowtwin.privacy import LEAST_GROUP
from flowtwin.progress import Progress, silent
from flowtwin.scenarios import BASELINE, Scenario
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import MOST_CLASSES, hour_of_day, mean_by
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.scorecard import ENDING, Breakdown
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.stay_minutes import BY_CLASS, BY_STEP, SHARE, boarders_share, stay_minutes
from flowtwin.staffing.roster import MOST_SERVERS
from flowtwin.studies.design import StudyDesign, design_study
from flowtwin.studies.explanation import POOL_LEVER, STEP_LEVER, UNLIMITED, Explanation, treated_stay_kpi
from flowtwin.studies.scorecards import Names
from flowtwin.studies.whatif import run
from flowtwin.twin.twin import Twin

REPLICATIONS = 16  # One more bed is a small change, which fewer would measure poorly.
QUICKER = 0.8  # the factor on the time of a step that is a lever
MOST_STEP_LEVERS = 15  # Each is a scenario, so that many would be slow.
LEAST_STEP_SHARE = 1e-4  # of the mean stay. A step with less is a stamp, such as the arrival.
ENOUGH_SERVERS = 4  # times a pool's most are added, after which no queue forms

_Stays = tuple[pd.DataFrame, dict[str, float]]


def explain(
    twin: Twin,
    *,
    days: int | None = None,
    warm_up_days: int | None = None,
    replications: int = REPLICATIONS,
    seed: int = 0,
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES,
    boarding: Names = (),
    costs: Mapping[str, float] | None = None,
    checkpoint: str | Path | None = None,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Explanation:
    """Find where the minutes of a stay go, which pool is the limit, and what each lever gains.

    A lever is one more server in a pool at all hours, or a step that is 20% quicker. The options are those of `run`.
    """
    pilot = design_study(twin.current, days, warm_up_days, 1, seed)
    steps = _steps_by_minutes(twin, pilot)
    quicker = [
        Scenario(STEP_LEVER + step, durations={"activity": step, "factor": QUICKER})
        for step in steps[:MOST_STEP_LEVERS]
    ]
    study = run(
        twin,
        [*_pool_scenarios(twin), *quicker],
        days=days,
        warm_up_days=warm_up_days,
        replications=replications,
        seed=seed,
        target_stay_minutes=target_stay_minutes,
        boarding=boarding,
        costs=costs,
        scorer=_StayByHour(),
        checkpoint=checkpoint,
        workers=workers,
        progress=progress,
    )
    stays, boarders = _mean_stays(twin, study.design, study.scorecard.boarding, workers, progress)
    return Explanation(study, stays, boarders, tuple(steps[MOST_STEP_LEVERS:]))


class _StayByHour:
    def __call__(self, log: EventLog) -> dict[str, float]:
        treated = log.whole & ~left_unseen(log)
        stay = (log.departure - log.arrival)[treated]
        means = mean_by(hour_of_day(log.arrival[treated]), stay, 24)
        return {treated_stay_kpi(None): mean_of(stay)} | {
            treated_stay_kpi(hour): float(mean) for hour, mean in enumerate(means)
        }

    def __repr__(self) -> str:
        """A checkpoint knows its study by this."""
        return "the stay by hour"


def _pool_scenarios(twin: Twin) -> Iterator[Scenario]:
    for pool in twin.roster.pools if twin.roster else ():
        most = sum(int(group.week.max()) for group in pool.groups)
        enough = min(ENOUGH_SERVERS * max(most, 2), MOST_SERVERS - most)
        yield Scenario(POOL_LEVER + pool.name, capacity={"pool": pool.name, "change": 1})
        yield Scenario(UNLIMITED + pool.name, capacity={"pool": pool.name, "change": enough})


def _steps_by_minutes(twin: Twin, pilot: StudyDesign) -> list[str]:
    """Those that could be quicker, from the longest down. Giving up a wait has no duration of its own."""
    stays, _ = _mean_stays(twin, pilot, (), Workers(1), silent)
    minutes = stays.xs(BY_STEP).droplevel("attribute").drop(columns=SHARE).sum(axis=1)
    timed = minutes[minutes > LEAST_STEP_SHARE * minutes.sum()].sort_values(ascending=False)
    # The work that follows a stamp of its start is in the minutes of the next step, so its own tell nothing of it.
    starts = [
        step for queue in twin.current.queues if queue.work for step in queue.activities if step in twin.options.starts
    ]
    return [step for step in dict.fromkeys([*starts, *timed.index]) if step not in twin.options.left]


def _mean_stays(
    twin: Twin, design: StudyDesign, boarding: tuple[str, ...], workers: Workers, progress: Progress
) -> _Stays:
    """Of the very replications that give a study with this design its baseline."""
    model = twin.current
    today = twin.conditions(BASELINE)
    replications = [Replication(today, design.demand, design.seed, each.number) for each in design.fitted_runs]
    done: dict[int, _Stays] = {}
    progress("Adding up the minutes", 0, len(replications))
    for number, stays in execute(model, replications, partial(_kept, boarding, _splits(model)), workers):
        done[number] = stays
        progress("Adding up the minutes", len(done), len(replications))
    tables, boarders = zip(*(done[number] for number in sorted(done)), strict=True)
    return _mean_table(tables, twin.record.cases), pd.DataFrame(boarders).mean().to_dict()


def _splits(model: Model) -> list[Breakdown]:
    few = (each for each in model.encoder.attributes if len(each.values or ()) <= MOST_CLASSES)
    return [*(Breakdown(each.name, each) for each in few), Breakdown(model.options.ending or ENDING)]


def _kept(boarding: tuple[str, ...], splits: Sequence[Breakdown], result: Simulated) -> _Stays:
    if result.exploded:
        raise SimulationError(
            "With nothing changed, the twin's queues grow until thousands are present, so there is no usual stay to "
            "explain. Check the roster with `flowtwin inspect`."
        )
    roster = result.replication.conditions.roster
    beds = [pool for pool in roster.pools if pool.is_held] if roster and boarding else []
    return stay_minutes(result, boarding, splits), {pool.name: boarders_share(result, pool, boarding) for pool in beds}


def _mean_table(tables: Sequence[pd.DataFrame], real_cases: int) -> pd.DataFrame:
    """A step that a run lacks took no time in it. A class that too few real cases have is left out."""
    with_cases = [table for table in tables if table[SHARE].notna().any()]
    if not with_cases:
        raise InputError("No case came in any of the runs. Raise --days.")
    grouped = pd.concat(with_cases).groupby(with_cases[0].index.names, sort=False)
    mean = grouped.mean()
    view = mean.index.get_level_values("view")
    mean[view == BY_STEP] = grouped.sum()[view == BY_STEP] / len(with_cases)
    return mean[(view != BY_CLASS) | (mean[SHARE] * real_cases >= LEAST_GROUP)]
