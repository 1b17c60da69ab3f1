"""The expected shares of outcomes in a study, and what must be read with them."""

from flowtwin.report.answers import Estimates, figures_table
from flowtwin.report.result_tables import Table
from flowtwin.studies.study import Study

ASSOCIATIONS = (
    "The expected shares are associations, not effects: they say how many simulated visits look like those that ended "
    "so in the log. If sicker patients both stay longer and fare worse, shorter stays lower the share without helping "
    "anyone. The intervals leave out the error of the outcome model, and it takes times beyond those of its log as "
    "the longest that it knows."
)


def outcomes_table(study: Study) -> Table | None:
    """The baseline's expected shares and each scenario's changes, if the study has an outcome model."""
    kpis = [kpi for kpi in Estimates(study).kpis if kpi.startswith("outcome_share[")]
    if not kpis:
        return None
    # The shares of two classes add up to one, so the rarer tells all.
    baseline = study.scenarios[0].profile.kpis
    shown = kpis
    if len(kpis) == 2:
        shown = [min(kpis, key=lambda kpi: baseline[kpi])]
    return figures_table(study, shown, ASSOCIATIONS, "Expected outcomes, and each scenario's change")
