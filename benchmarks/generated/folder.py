"""Write a department's log, roster, scenarios and true answers."""

import json
from dataclasses import MISSING, asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from generated import department as d
from generated import truth
from generated.department import Department
from generated.replication import Replication, Run
from generated.scenarios import scenarios_for

FIRST_MONDAY = np.datetime64("2025-01-06T00:00:00")
LOG_ACTIVITIES = np.array(["Arrival", *d.ACTIVITIES, "Left Without Being Seen"])
VISIT_COLUMNS = {d.NURSES: "triaged", d.BEDS: "roomed", d.PHYSICIANS: "seen|decided"}  # by pool
ROSTER_COLUMNS = ["pool", "activities", "held_until", "where", "from", "servers"]
HELD_UNTIL = "Admitted|Discharged"
MINOR_CASES = "acuity=" + "|".join(map(str, d.MINOR_ACUITIES))
DECIMALS = 4
LAST_FILE = "true_answers.csv"  # It marks a finished folder, here and for the benchmarks that read them.


def is_finished(folder: Path) -> bool:
    return (folder / LAST_FILE).exists()


def write_department(department: Department, folder: Path, replications: int) -> None:
    (folder / "scenarios").mkdir(parents=True, exist_ok=True)
    for scenario in scenarios_for(department):
        (folder / "scenarios" / f"{scenario.name}.toml").write_text(scenario.toml())
    _roster(department).to_csv(folder / "roster.csv", index=False)

    logged = truth.draw_period(department, truth.Stream.LOG, department.log_days)
    run = logged.run()
    compression = {"method": "gzip", "compresslevel": 4, "mtime": 0}
    log = _visits(logged, run) if department.row_per_visit else _completions(logged, run)
    log.to_csv(folder / "log.csv.gz", index=False, compression=compression)
    (folder / "department.json").write_text(json.dumps(_description(department, run), indent=2) + "\n")
    truth.true_holdout(logged, run).round(DECIMALS).to_csv(folder / "true_holdout.csv")

    unfinished = folder / f"{LAST_FILE}.part"
    truth.true_answers(department, replications).round(DECIMALS).to_csv(unfinished)
    unfinished.rename(folder / LAST_FILE)


def logged_activities(department: Department, pool: int) -> str:
    """What the log calls the pool's work."""
    if pool == d.BEDS and not department.rooming_is_stamped:
        return "seen" if department.row_per_visit else d.ACTIVITIES[d.ASSESSMENT]
    if department.row_per_visit:
        return VISIT_COLUMNS[pool]
    served = dict.fromkeys(activity for activity, owner in d.STEPS if owner == pool)
    return "|".join(name for name in served if name != "Reassessment" or department.routes.reassessment)


def _roster(department: Department) -> pd.DataFrame:
    fast_track = department.fast_track
    pools = department.numbered_pools
    rows = []
    for index in dict.fromkeys(owner for _, owner in d.STEPS if owner in pools):
        pool = (d.POOL_NAMES[index], logged_activities(department, index), HELD_UNTIL if index == d.BEDS else "")
        rows += [(*pool, "", *change) for change in _changes(pools[index].servers_by_hour)]
        if fast_track and index in fast_track.servers:
            rows += [(*pool, MINOR_CASES, *change) for change in _changes(fast_track.servers_by_hour(index))]
    roster = pd.DataFrame(rows, columns=ROSTER_COLUMNS)
    return roster.loc[:, (roster != "").any()]


def _changes(servers_by_hour: tuple[int, ...]) -> list[tuple[str, int]]:
    hours = [hour for hour in range(24) if hour == 0 or servers_by_hour[hour] != servers_by_hour[hour - 1]]
    return [(f"{hour:02}:00", servers_by_hour[hour]) for hour in hours]


def _timestamps(department: Department, minutes: np.ndarray) -> np.ndarray:
    return FIRST_MONDAY + truth.stamped(minutes, department.stamp_seconds).astype("timedelta64[s]")


def _identifiers(logged: Replication) -> np.ndarray:
    return np.array([f"V{number + 1:06}" for number in range(len(logged.arrivals.time))])


def _attributes(logged: Replication) -> dict[str, np.ndarray]:
    arrivals = logged.arrivals
    rng = truth.generator(logged.department, truth.Stream.LOG, 1)
    return {
        "acuity": arrivals.acuity,
        "age": arrivals.age,
        "sex": rng.choice(["F", "M"], len(arrivals.time)),  # It affects nothing.
        "arrival_mode": np.where(arrivals.by_ambulance, "ambulance", "walk-in"),
    }


def _completions(logged: Replication, run: Run) -> pd.DataFrame:
    """Completions in order of their stamps. Equal stamps go by case, so that they give away no finer order."""
    times = np.column_stack([logged.arrivals.time, run.patients.done, run.patients.left])
    if not logged.department.rooming_is_stamped:
        times[:, d.ACTIVITIES[d.ROOMING] == LOG_ACTIVITIES] = np.nan
    case, activity = np.nonzero(~np.isnan(times))
    columns = {
        "case_id": _identifiers(logged)[case],
        "activity": LOG_ACTIVITIES[activity],
        "timestamp": _timestamps(logged.department, times[case, activity]),
    }
    attributes = {name: values[case] for name, values in _attributes(logged).items()}
    return pd.DataFrame(columns | attributes).sort_values("timestamp", kind="stable")


def _visits(logged: Replication, run: Run) -> pd.DataFrame:
    """A row per visit. `seen` is the start of the first contact with a physician, and `decided` the end of the last."""
    done = run.patients.done
    times = {
        "arrived": logged.arrivals.time,
        "triaged": done[:, d.TRIAGE],
        "roomed": done[:, d.ROOMING],
        "seen": run.seen,
        "decided": np.fmax.reduce(done[:, [d.ASSESSMENT, d.REASSESSMENT, d.SECOND_REASSESSMENT]], axis=1),
        "departed": run.departure,
    }
    if not logged.department.rooming_is_stamped:
        del times["roomed"]
    stamps = {name: _timestamps(logged.department, minutes) for name, minutes in times.items()}
    endings = [np.isfinite(done[:, d.ADMISSION]), np.isfinite(done[:, d.DISCHARGE])]
    disposition = np.select(endings, ["Admitted", "Discharged"], "LWBS")
    return pd.DataFrame({"visit_id": _identifiers(logged), **stamps, "disposition": disposition, **_attributes(logged)})


def _description(department: Department, run: Run) -> dict:
    """Every parameter, and for each pool what truly happened in the log."""
    pools = {}
    for index, pool in department.numbered_pools.items():
        figures = truth.pool_figures(department, run, index, department.log_days)
        pools[d.POOL_NAMES[index]] = asdict(pool) | asdict(figures)
    parameters = asdict(department)
    if department.beds is None:
        parameters = {field.name: parameters[field.name] for field in fields(department) if field.default is MISSING}
    return parameters | {"visits": len(run.coming), "pools": pools}
