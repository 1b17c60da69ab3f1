"""What is needed to get the same figures again: inputs, options, seeds and versions."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from flowtwin.scenarios.calendar_days import date_at
from flowtwin.selection import spelled
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin

PACKAGES = ("flowtwin", "simpy", "torch", "numpy", "numba", "pandas", "scipy")


def versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES} | {"python": platform.python_version()}


def twin_record(twin: Twin) -> dict[str, Any]:
    record = twin.record
    return {
        "log": record.source,
        "cases": record.cases,
        "pools": list(record.pools),
        "policy": twin.learner.name,
        "holdout": record.holdout,
        "seed": record.seed,
        "version": record.version,
    }


def run_record(study: Study) -> dict[str, Any]:
    """The contents of `run.json`."""
    scorecard = study.scorecard
    options = asdict(study.design) | {
        "first_day": str(date_at(study.design.first_day)) if study.dates or study.happened else None,
        "target_stay_minutes": study.target_stay_minutes,
        "target_seen_minutes": {spelled(target.where): target.minutes for target in scorecard.seen_targets},
        "boarding": scorecard.boarding,
        "by": [split.name for split in scorecard.splits],
        "replay": f"{study.happened.source} {study.happened}" if study.happened else None,
    }
    scenarios = {
        result.scenario.name: result.scenario.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        | {"overloaded": result.overloaded, "warnings": list(result.warnings)}
        for result in study.scenarios
    }
    return {
        "versions": versions(),
        "seed": options.pop("seed"),
        "options": options,
        "events": int(study.events),
        "twin": twin_record(study.twin),
        "scenarios": scenarios,
        "notes": list(study.notes),
    }
