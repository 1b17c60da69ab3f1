"""A model's probabilities for the cases of a log."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.display import shown
from flowtwin.errors import InputError, listing
from flowtwin.logs import EventLog
from flowtwin.outcomes import remarks
from flowtwin.outcomes.metrics import Metrics, measure
from flowtwin.outcomes.outcome_model import OutcomeModel
from flowtwin.outcomes.traces import Traces
from flowtwin.privacy import LEAST_GROUP, OTHER, common_values

MOST_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Scores:
    """`predictions` has a row per case: `case_id`, `scored`, `observed`, `predicted` and `probability[CLASS]`.

    A model knows whole cases only, so others are not scored. `unseen` counts what training did not have, by column
    and value. `metrics` is of the scored cases that have a label, if enough do.
    """

    predictions: pd.DataFrame
    expected_shares: dict[str, float]
    unseen: dict[str, dict[str, int]]
    metrics: Metrics | None
    notes: tuple[str, ...]

    def _repr_html_(self) -> str:
        shares = pd.Series(self.expected_shares, name="expected_share").rename_axis("outcome").reset_index()
        return shown(shares, self.predictions.head(), notes=self.notes)


def score_outcomes(model: OutcomeModel, log: EventLog) -> Scores:
    """Score a log that `model.read` has read, or a simulated one."""
    log = replace(log, cases=log.cases.assign(finished=model.view.finished(log)))
    if not log.whole.any():
        raise InputError(
            f"{log.source} holds no case from arrival to end, so none can be scored. Use a longer extract."
        )
    traces = model.view.traces(log).select(log.whole)
    classes = model.label.classes
    unseen = model.classifier.encoder.unseen(traces)
    _refuse_another_process(unseen.get("activity", {}), traces, log.source)
    probabilities = model.classifier.probabilities(traces)
    observed = model.label.values(log)
    codes = model.label.codes(log)[log.whole]
    # A log with no trace of the defining activity is more likely too young to show it than free of it.
    if model.label.is_activity and not codes.any():
        observed = pd.Series(None, observed.index, dtype=object)
        codes = codes - 1
    notes = [*remarks.reading_notes(log), *remarks.unseen_notes(unseen)]
    if len(new := observed[log.whole][codes < 0].dropna()):
        lacking = listing(common_values(new) or [OTHER])
        notes.append(f"Some cases are scored but not judged, as the model lacks their class: {lacking}.")
    judged = codes >= 0
    metrics = measure(probabilities[judged], codes[judged], classes) if judged.sum() >= LEAST_GROUP else None
    if metrics:
        notes.append("If this log holds cases that the model learned from, these figures flatter it.")
    shares = dict(zip(classes, probabilities.mean(axis=0).tolist(), strict=True))
    if len(probabilities) < LEAST_GROUP:
        shares = {}
        notes.append(f"Fewer than {LEAST_GROUP} cases are scored, so there are predictions but no shares.")
    return Scores(
        predictions=_predictions(log, observed, probabilities, classes),
        expected_shares=shares,
        unseen=unseen,
        metrics=metrics,
        notes=tuple(notes),
    )


def _predictions(log: EventLog, observed: pd.Series, probabilities: Floats, classes: tuple[str, ...]) -> pd.DataFrame:
    columns = [f"probability[{name}]" for name in classes]
    scored = pd.DataFrame(probabilities, index=np.flatnonzero(log.whole), columns=columns)
    scored.insert(0, "predicted", np.array(classes, dtype=object)[probabilities.argmax(axis=1)])
    return pd.DataFrame({"case_id": log.cases["id"], "scored": log.whole, "observed": observed}).join(scored)


def _refuse_another_process(new: dict[str, int], traces: Traces, source: str) -> None:
    if sum(new.values()) > MOST_UNSEEN_SHARE * len(traces.steps):
        raise InputError(
            f"{source}: most events have activities that the model never saw ({listing(new)}). Name them as in the "
            "log that it learned from, or fit a model to this log."
        )
