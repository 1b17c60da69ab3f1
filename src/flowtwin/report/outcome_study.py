"""The expected shares of outcomes in a study, and what must be read with them."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from flowtwin.report.answers import Figures, flagged
from flowtwin.report.outcome_tables import judged, model_name
from flowtwin.report.tables import Table
from flowtwin.studies.whatif import Study

if TYPE_CHECKING:
    from flowtwin.outcomes import OutcomeShares

ASSOCIATIONS = (
    "The expected shares are associations, not effects: they say how many simulated visits look like those that ended "
    "so in the log. If sicker patients both stay longer and fare worse, shorter stays lower the share without helping "
    "anyone. The intervals leave out the error of the outcome model, and it takes times beyond those of its log as "
    "the longest that it knows."
)


@dataclass(frozen=True)
class ScoredStudy(Study):
    """A study whose notes also tell of its outcome model."""

    outcome_notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, scorer: "OutcomeShares") -> "ScoredStudy":
        model, (metrics, cases) = scorer.model, judged(scorer.model)
        shares = model.record.baselines["majority"]
        origin = (
            f'The shares of "{model.label.name}" come from a {model_name(model)} fitted to {model.record.source}. Its '
            f"log loss on {metrics.cases:,} {cases} is {metrics.log_loss:.3f}, against "
            f"{(shares.test or shares.validation).log_loss:.3f} for giving every case the same probabilities."
        )
        own = {field.name: getattr(study, field.name) for field in fields(Study)}
        return cls(**own, outcome_notes=(origin, *model.record.warnings, *scorer.notes))

    @property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *self.outcome_notes)


def outcome_kpis(figures: Figures) -> list[str]:
    return [kpi for kpi in figures.kpis if kpi.startswith("outcome_share[")]


def outcomes_table(study: Study) -> Table | None:
    """The baseline's expected shares and each scenario's changes, if the study has an outcome model."""
    figures = Figures(study)
    kpis, measures, baseline = outcome_kpis(figures), figures.measures, figures.baseline
    if not kpis:
        return None
    rows = [(flagged(baseline), *(measures[kpi].estimate(*figures.value(baseline, kpi)) for kpi in kpis))]
    rows += [
        (flagged(result), *(measures[kpi].change(*figures.change(result, kpi)) for kpi in kpis))
        for result in study.scenarios[1:]
    ]
    header = ("Scenario", *(measures[kpi].title for kpi in kpis))
    return Table(header, rows, ASSOCIATIONS, title="Expected outcomes, and each scenario's change")
