"""The files that hold a study or a validation. Give these a folder from `output_folder` to publish them whole."""

import json
from collections.abc import Mapping
from pathlib import Path

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report.provenance import run_record
from flowtwin.report.reports import write_report
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation

STUDY_FILES = ("results.csv", "uncertainty.csv", "by_hour.csv", "by_day.csv", "costs.csv", "run.json", REPORT)
VALIDATION_FILES = ("validation.csv", "drift.csv", REPORT)


def write_study(study: Study, folder: Path) -> None:
    write_csv(study.results, folder / "results.csv")
    write_csv(study.uncertainty, folder / "uncertainty.csv")
    write_csv(study.by_hour, folder / "by_hour.csv")
    if study.dates:
        write_csv(study.by_day, folder / "by_day.csv")
    if study.scorecard.is_priced:
        write_csv(study.costs, folder / "costs.csv")
    (folder / "run.json").write_text(json.dumps(run_record(study), indent=1, allow_nan=False), encoding="utf-8")
    write_report(study, folder / REPORT)


def write_validation(validation: Validation, twin: Twin, folder: Path, inputs: Mapping[str, str]) -> None:
    write_report(validation, folder / REPORT, twin, inputs)
    write_csv(validation.table, folder / "validation.csv")
    if validation.drift:
        write_csv(validation.drift.table, folder / "drift.csv")
