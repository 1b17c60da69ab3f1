"""Write a department's log, roster, scenarios and true answers."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from generated import department as d
from generated import truth
from generated.department import Department
from generated.replication import Replication, Run
from generated.scenarios import SCENARIOS

FIRST_MONDAY = np.datetime64("2025-01-06T00:00:00")
LOG_ACTIVITIES = np.array(["Arrival", *d.ACTIVITIES, "Left Without Being Seen"])
DECIMALS = 4
LAST_FILE = "true_answers.csv"  # It marks a finished folder, here and for the benchmarks that read them.


def is_finished(folder: Path) -> bool:
    return (folder / LAST_FILE).exists()


def write_department(department: Department, folder: Path, replications: int) -> None:
    (folder / "scenarios").mkdir(parents=True, exist_ok=True)
    for scenario in SCENARIOS:
        (folder / "scenarios" / f"{scenario.name}.toml").write_text(scenario.toml())
    _roster(department).to_csv(folder / "roster.csv", index=False)

    logged = truth.draw_period(department, truth.Stream.LOG, department.log_days)
    run = logged.run()
    compression = {"method": "gzip", "compresslevel": 4, "mtime": 0}
    _log(logged, run).to_csv(folder / "log.csv.gz", index=False, compression=compression)
    (folder / "department.json").write_text(json.dumps(_description(department, run), indent=2) + "\n")
    truth.true_holdout(logged, run).round(DECIMALS).to_csv(folder / "true_holdout.csv")

    unfinished = folder / f"{LAST_FILE}.part"
    truth.true_answers(department, replications).round(DECIMALS).to_csv(unfinished)
    unfinished.rename(folder / LAST_FILE)


def _roster(department: Department) -> pd.DataFrame:
    rows = []
    for index, pool in enumerate(department.pools):
        served = dict.fromkeys(activity for activity, owner in d.STEPS if owner == index)
        activities = "|".join(name for name in served if name != "Reassessment" or department.routes.reassessment)
        for hour, servers in enumerate(pool.servers_by_hour):
            if hour == 0 or servers != pool.servers_by_hour[hour - 1]:
                rows.append((d.POOL_NAMES[index], activities, f"{hour:02}:00", servers))
    return pd.DataFrame(rows, columns=["pool", "activities", "from", "servers"])


def _log(logged: Replication, run: Run) -> pd.DataFrame:
    """Completions in order of their stamps. Equal stamps go by case, so that they give away no finer order."""
    arrivals = logged.arrivals
    times = np.column_stack([arrivals.time, run.patients.done, run.patients.left])
    case, activity = np.nonzero(~np.isnan(times))
    seconds = truth.stamped(times[case, activity], logged.department.stamp_seconds)
    count = len(arrivals.time)
    sex = truth.generator(logged.department, truth.Stream.LOG, 1).choice(["F", "M"], count)  # It affects nothing.
    columns = {
        "case_id": np.array([f"V{number + 1:06}" for number in range(count)])[case],
        "activity": LOG_ACTIVITIES[activity],
        "timestamp": FIRST_MONDAY + seconds.astype("timedelta64[s]"),
        "acuity": arrivals.acuity[case],
        "age": arrivals.age[case],
        "sex": sex[case],
        "arrival_mode": np.where(arrivals.by_ambulance, "ambulance", "walk-in")[case],
    }
    return pd.DataFrame(columns).sort_values("timestamp", kind="stable")


def _description(department: Department, run: Run) -> dict:
    """Every parameter, and for each pool what truly happened in the log."""
    pools = {}
    for index, pool in enumerate(department.pools):
        figures = truth.pool_figures(department, run, index, department.log_days)
        pools[d.POOL_NAMES[index]] = asdict(pool) | asdict(figures)
    return asdict(department) | {"visits": len(run.coming), "pools": pools}
