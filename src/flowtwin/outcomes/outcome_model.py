"""A fitted outcome model, and its saved form.

Format 1 is these dataclasses, field by field, with the network's weights under their modules' names. Every size and
setting is spelled out. A later release may add a field whose default keeps the old behaviour. Any other change takes
a new format number, and a reader for the old one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flowtwin import storage
from flowtwin.arrays import Floats
from flowtwin.display import shown
from flowtwin.errors import InputError
from flowtwin.logs import EventLog, LogOptions
from flowtwin.logs.reader import FileOrFrame
from flowtwin.outcomes.batches import isolated
from flowtwin.outcomes.encoding import TraceEncoder
from flowtwin.outcomes.hypermodel import HyperModel
from flowtwin.outcomes.hyperparameters import Settings, variant_named
from flowtwin.outcomes.labels import Label, read_labelled
from flowtwin.outcomes.leaks import Leak
from flowtwin.outcomes.metrics import Metrics, Objective
from flowtwin.outcomes.temperature import TemperatureScaling
from flowtwin.outcomes.timing_correction import TimingCorrection
from flowtwin.outcomes.traces import InputSelection, Traces
from flowtwin.output import output_folder

FORMAT = 1
NAME = "classifier"
FILES = storage.file_names(NAME)
OVERALL = ("accuracy", "weighted_f1", "macro_f1", "log_loss")
CASES_AT_ONCE = 20_000
_REMEDY = "`flowtwin outcomes fit` writes one."


@dataclass(frozen=True)
class EnsembleMember:
    weights: dict[str, np.ndarray]
    calibration: TemperatureScaling


@dataclass(frozen=True)
class Classifier:
    """Everything between traces and probabilities, which are the mean over its `members`, with its `timing`."""

    variant: str
    encoder: TraceEncoder
    settings: Settings
    members: tuple[EnsembleMember, ...]
    timing: TimingCorrection | None = None

    @property
    def class_count(self) -> int:
        return len(self.members[0].calibration.offsets)

    def networks(self) -> list[HyperModel]:
        variant = variant_named(self.variant)
        networks = []
        for member in self.members:
            network = HyperModel(variant, self.encoder, self.settings, self.class_count)
            networks.append(network.holding(member.weights))
        return networks

    def probabilities(self, traces: Traces) -> Floats:
        """A row per case and a column per class."""
        total = np.zeros((len(traces), self.class_count))
        part = np.arange(len(traces)) // CASES_AT_ONCE
        with isolated():
            networks = self.networks()
            for each in np.unique(part):
                encoded = self.encoder.encode(traces.select(part == each))
                for member, network in zip(self.members, networks, strict=True):
                    total[part == each] += member.calibration.probabilities(network.logits(encoded))
        mean = total / len(self.members)
        return self.timing.applied(traces, mean) if self.timing else mean


@dataclass(frozen=True)
class Evaluation:
    """`validation` was tuned on, and is of the first member alone, since the others learn from those cases.

    `test` is of the whole model, on untouched cases. There is none with a holdout of zero.
    """

    validation: Metrics
    test: Metrics | None

    @property
    def quoted(self) -> tuple[Metrics, str]:
        """The figures to quote, and which cases they are of."""
        return (self.test, "test cases") if self.test else (self.validation, "validation cases")


@dataclass(frozen=True)
class OutcomeRecord:
    """How a model was fitted. `activity_shares` is the share of training cases that have each activity.

    `warnings` are reasons to doubt its figures, and go wherever they do.
    """

    version: str
    source: str
    seed: int
    training_cases: int
    activity_shares: dict[str, float]
    objective: Objective
    trials: int
    seconds: float
    leaks: tuple[Leak, ...]
    leaks_kept: bool
    evaluation: Evaluation
    baselines: dict[str, Evaluation]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class OutcomeModel:
    """It holds no id or time of any case."""

    label: Label
    options: LogOptions
    view: InputSelection
    classifier: Classifier
    record: OutcomeRecord

    @property
    def name(self) -> str:
        return f"{self.classifier.variant.upper()}-LSTM"

    @property
    def table(self) -> pd.DataFrame:
        """`cases` (test or validation), `model`, and its overall figures, beside those of the baselines."""
        rows = [
            {"cases": part, "model": name} | {figure: getattr(metrics, figure) for figure in OVERALL}
            for part in ("test", "validation")
            for name, evaluation in {self.name: self.record.evaluation, **self.record.baselines}.items()
            if (metrics := getattr(evaluation, part))
        ]
        return pd.DataFrame(rows)

    def read(self, source: FileOrFrame | Any, cases: FileOrFrame | None = None) -> EventLog:
        """Read a log as the model's own was read. It need not have the label."""
        return read_labelled(source, self.label.name, self.options, cases, self.view.event_attributes, later=True)

    def save(self, folder: str | Path) -> None:
        """Write it as JSON and safetensors. Other files in the folder are left alone."""
        with output_folder(folder, "outcomes") as staging:
            storage.write(self, staging, NAME, FORMAT)

    @classmethod
    def load(cls, folder: str | Path) -> "OutcomeModel":
        model = storage.read(cls, Path(folder), NAME, FORMAT, _REMEDY)
        try:
            with isolated():
                model.classifier.networks()
        except (RuntimeError, KeyError, IndexError, ValueError) as error:
            raise InputError(
                f"{folder}: the {NAME} is damaged (its weights and settings disagree). {_REMEDY}"
            ) from error
        return model

    def __repr__(self) -> str:
        return f"<OutcomeModel of {self.label.name} in {self.record.source}: {self.name}>"

    def _repr_html_(self) -> str:
        notes = (*self.record.warnings, *self.record.notes)
        return shown(self.table, title=repr(self)[1:-1], notes=notes)
