"""The pages and files about an outcome model. Give these a folder from `output_folder` to publish them whole."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from flowtwin.logs import write_csv
from flowtwin.outcomes import OutcomeModel, Scores
from flowtwin.outcomes.metrics import Metrics
from flowtwin.outcomes.outcome_model import FILES
from flowtwin.output import REPORT
from flowtwin.privacy import LEAST_GROUP
from flowtwin.report import outcome_tables as tables
from flowtwin.report.page import Banner, Block, Bullets, Facts, Page, Section

MODEL_FILES = (*FILES, "metrics.json", REPORT)
SCORE_FILES = ("predictions.csv", "scores.json", REPORT)


def write_model(model: OutcomeModel, folder: Path) -> None:
    record = asdict(model.record)
    about = {"label": model.label.name, "classes": model.label.classes, "model": model.classifier.variant}
    _write_json(about | record.pop("evaluation") | record, folder / "metrics.json")
    model.save(folder)
    sections = (
        _notes(model.record.notes),
        *_details(*model.record.evaluation.quoted),
        _inputs(model),
    )
    answer: list[Block] = [*_banners(model), tables.comparison_table(model)]
    Page(f"A model of {model.label.name}", _subtitle(model), answer, sections).write(folder / REPORT)


def write_scores(scores: Scores, model: OutcomeModel, source: str, folder: Path) -> None:
    write_csv(scores.predictions, folder / "predictions.csv")
    document = {
        "label": model.label.name,
        "cases": len(scores.predictions),
        "scored": int(scores.predictions["scored"].sum()),
        "expected_shares": scores.expected_shares,
        "unseen": {name: _without_small(counts) for name, counts in scores.unseen.items()},
        "metrics": asdict(scores.metrics) if scores.metrics else None,
        "warnings": model.record.warnings,
        "notes": scores.notes,
    }
    _write_json(document, folder / "scores.json")
    overall = [tables.overall_table(scores.metrics)] if scores.metrics else []
    sections = (
        _notes(scores.notes),
        *(_details(scores.metrics, "cases with a label") if scores.metrics else ()),
        _inputs(model),
    )
    title = f"{model.label.name} in {Path(source).name}"
    answer: list[Block] = [*_banners(model), tables.shares_table(scores), *overall]
    Page(title, _subtitle(model), answer, sections).write(folder / REPORT)


def _without_small(counts: dict[str, int]) -> dict[str, int | None]:
    return {value: count if count >= LEAST_GROUP else None for value, count in counts.items()}


def _subtitle(model: OutcomeModel) -> str:
    return f"{model.name}, trained on {model.record.training_cases:,} cases of {model.record.source}."


def _banners(model: OutcomeModel) -> list[Banner]:
    return [Banner(warning, warning=True) for warning in model.record.warnings]


def _notes(notes: Sequence[str]) -> Section:
    return Section("Notes", [Bullets(notes)] if notes else [])


def _details(metrics: Metrics, cases: str) -> tuple[Section, ...]:
    return (
        Section("Each outcome", (tables.classes_table(metrics, cases), tables.confusion_table(metrics, cases))),
        Section("Calibration", (tables.calibration_table(metrics, cases),)),
    )


def _inputs(model: OutcomeModel) -> Section:
    inputs = model.view
    record = model.record
    networks = len(model.classifier.members)
    lists = {
        "Attributes": inputs.attributes,
        "Event attributes": inputs.event_attributes,
        "Start times of": inputs.started,
        "Traces are cut before": inputs.cut_before,
    }
    facts = {name: ", ".join(names) or "none" for name, names in lists.items()}
    facts["Training"] = f"{record.seconds:,.0f} s; trials finished: {record.trials}; networks: {networks}"
    return Section("Inputs", (Facts(facts | {"Seed": str(record.seed), "flowtwin": record.version}),))


def _write_json(document: object, path: Path) -> None:
    path.write_text(json.dumps(document, indent=1, allow_nan=False), encoding="utf-8")
