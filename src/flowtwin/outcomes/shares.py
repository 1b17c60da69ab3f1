"""The expected share of each outcome in a simulated log, as KPIs for a study."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin import storage
from flowtwin.errors import InputError, listing
from flowtwin.logs import EventLog
from flowtwin.logs.names import folded
from flowtwin.outcomes.outcome_model import OutcomeModel
from flowtwin.outcomes.traces import attribute_key
from flowtwin.simulation.model import Model

COMMON_SHARE = 0.01  # A twin may lack an activity that fewer cases have.


@dataclass(frozen=True)
class OutcomeShares:
    """Scores the logs of a study. Make it with `checked`, since a simulated log cannot show what a twin lacks."""

    model: OutcomeModel
    notes: tuple[str, ...] = ()

    @classmethod
    def checked(cls, model: OutcomeModel, department: Model) -> "OutcomeShares":
        if model.label.is_activity and folded(model.label.name) in map(folded, department.options.left):
            raise InputError(
                f'The twin simulates "{model.label.name}" itself, from the waits, which this model cannot see. Read '
                "left_share, and leave out --outcomes."
            )
        if needs := list(_unsimulated(model, department)):
            raise InputError(
                f'The model of "{model.label.name}" needs what this twin does not simulate: {"; ".join(needs)}. Fit '
                "the model and the twin to the same log, with only inputs that both have."
            )
        return cls(model, (_origin(model), *model.record.warnings, *_unfamiliar(model, department)))

    def __call__(self, log: EventLog) -> dict[str, float]:
        """The mean probability of each class over the finished cases."""
        label = self.model.label
        shares = np.full(len(self.model.label.classes), np.nan)
        if log.whole.any():
            traces = self.model.view.traces(log).select(log.whole)
            shares = self.model.classifier.probabilities(traces).mean(axis=0)
        names = (f"outcome_share[{label.name} = {name}]" for name in label.classes)
        return dict(zip(names, shares.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"OutcomeShares({storage.digest(self.model)})"


def _origin(model: OutcomeModel) -> str:
    metrics, cases = model.record.evaluation.quoted
    majority, _ = model.record.baselines["majority"].quoted
    scored = f"{metrics.cases:,} {cases}"
    source = model.record.source
    return (
        f'The shares of "{model.label.name}" come from a {model.name} fitted to {source}. Its log loss '
        f"on {scored} is {metrics.log_loss:.3f}, against {majority.log_loss:.3f} for giving every "
        "case the same probabilities."
    )


def _unsimulated(model: OutcomeModel, department: Model) -> Iterator[str]:
    inputs = model.view
    attributes = {attribute_key(attribute.name) for attribute in department.encoder.attributes}
    activities = set(map(folded, department.encoder.activities))
    pools = department.staffing.roster.pools if department.staffing else ()
    pooled = {folded(name) for pool in pools for name in pool.activities}
    common = [name for name, share in model.record.activity_shares.items() if share >= COMMON_SHARE]
    lacking = {
        "the attributes {} (--attributes)": [
            name for name in inputs.attributes if attribute_key(name) not in attributes
        ],
        "the event attributes {} (--event-attributes)": list(inputs.event_attributes),
        "the start times of {} (--start)": [name for name in inputs.started if folded(name) not in pooled],
        "the activities {}": [name for name in common if folded(name) not in activities],
    }
    for phrase, names in lacking.items():
        if names:
            yield phrase.format(listing(names))
    if bool(model.options.arrival) != bool(department.options.arrival):
        origin = f'"{model.options.arrival}"' if model.options.arrival else "the first event"
        yield f"times counted from {origin} (--arrival)"


def _unfamiliar(model: OutcomeModel, department: Model) -> Iterator[str]:
    """What the twin simulates and the model never saw."""
    encoder = model.classifier.encoder
    cut = set(map(folded, model.view.cut_before))
    new = [name for name in encoder.words.unseen(department.encoder.activities) if folded(name) not in cut]
    if simulated_cuts := [name for name in department.encoder.activities if folded(name) in cut]:
        yield (
            f"The outcome model reads a visit only until {listing(simulated_cuts)}, so what a scenario changes from "
            "then on cannot move its shares."
        )
    if new:
        yield f"The outcome model did not learn from these activities of the twin: {listing(new)}."
    simulated = {
        attribute_key(each.name): pd.Series(each.values or (), dtype=object) for each in department.encoder.attributes
    }
    for column in encoder.case_columns:
        values = simulated[attribute_key(column.name)]
        if strange := values[column.unseen(values)].tolist():
            yield f'The outcome model takes these values of "{column.name}" as missing: {listing(strange)}.'
