"""An outcome model's figures as tables, which a page and the terminal both show."""

from typing import TYPE_CHECKING

from flowtwin.privacy import LEAST_GROUP
from flowtwin.report.measures import MISSING, percent
from flowtwin.report.result_tables import Table

if TYPE_CHECKING:
    from flowtwin.outcomes import OutcomeModel, Scores
    from flowtwin.outcomes.metrics import Metrics

FIGURES = ("Accuracy", "Weighted F1", "Macro F1", "Log loss")


def comparison_table(model: "OutcomeModel") -> Table:
    rows = [
        (cases, name.replace("_", " "), *map(_score, figures))
        for cases, name, *figures in model.table.itertuples(index=False)
    ]
    caption = (
        "Models are stopped, chosen and calibrated on the validation cases, so quote the test. Validation is of the "
        "first network alone. A lower log loss means better probabilities, which matter more than verdicts where an "
        "outcome is rare."
    )
    return Table(("Cases", "Model", *FIGURES), rows, caption, text_columns=2)


def overall_table(metrics: "Metrics") -> Table:
    return Table(("Cases with a label", *FIGURES), [(f"{metrics.cases:,}", *_figures(metrics))])


def classes_table(metrics: "Metrics", cases: str) -> Table:
    rows = []
    for name, each in metrics.classes.items():
        scores = map(_score, (each.precision, each.recall, each.f1, each.auc))
        expected = percent(100 * each.expected_share)
        observed = MISSING if each.cases is None else percent(100 * each.cases / metrics.cases)
        rows.append((name, _count(each.cases), *scores, expected, observed))
    caption = (
        f"Each outcome among the {cases}. An AUC of 0.5 is chance. Groups of fewer than {LEAST_GROUP} have no figures."
    )
    return Table(("Outcome", "Cases", "Precision", "Recall", "F1", "AUC", "Expected", "Observed"), rows, caption)


def confusion_table(metrics: "Metrics", cases: str) -> Table:
    rows = [(name, *map(_count, row)) for name, row in zip(metrics.classes, metrics.confusion, strict=True)]
    return Table(("Observed", *metrics.classes), rows, f"The {cases}, with a column for each likeliest outcome.")


def calibration_table(metrics: "Metrics", cases: str) -> Table:
    rows = []
    for name, each in metrics.classes.items():
        for position, band in enumerate(each.calibration):
            expected = percent(100 * band.expected)
            observed = percent(100 * band.observed)
            rows.append(("" if position else name, f"{band.cases:,}", expected, observed))
    caption = f"The {cases} in equal groups, from the lowest probability of an outcome to the highest."
    return Table(("Outcome", "Cases", "Expected", "Observed"), rows, caption)


def shares_table(scores: "Scores") -> Table:
    rows = [(name, percent(100 * share)) for name, share in scores.expected_shares.items()]
    scored = scores.predictions["scored"]
    caption = f"Cases scored: {scored.sum():,} of {len(scored):,}."
    return Table(("Outcome", "Expected share"), rows, caption)


def _count(cases: int | None) -> str:
    return f"<{LEAST_GROUP}" if cases is None else f"{cases:,}"


def _figures(metrics: "Metrics") -> tuple[str, ...]:
    figures = (metrics.accuracy, metrics.weighted_f1, metrics.macro_f1, metrics.log_loss)
    return tuple(map(_score, figures))


def _score(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"
