"""A twin: the models learned from one log, and the record of how."""

from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flowtwin import storage
from flowtwin.arrays import Array
from flowtwin.display import shown
from flowtwin.errors import InputError
from flowtwin.logs.options import LogOptions
from flowtwin.output import output_folder
from flowtwin.policies import LEARNERS, Learner
from flowtwin.scenarios import Conditions, Scenario, resolve
from flowtwin.simulation.model import Model
from flowtwin.staffing.recovery import PoolFindings
from flowtwin.staffing.roster import Roster
from flowtwin.twin.soundness import check_twin
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import verdict

FORMAT = 1
FILES = storage.file_names("twin")
_REMEDY = "`flowtwin fit` writes one."


@dataclass(frozen=True)
class FitRecord:
    """How a twin was fitted. The two instants lie between arrivals: after those of the first part, and after all."""

    version: str
    source: str
    cases: int
    seed: int
    holdout: float
    held_out_after: float
    learned_until: float
    first_part_kpis: dict[str, float]
    whole_log_kpis: dict[str, float]
    pools: dict[str, PoolFindings]
    stay_ratio: float
    notes: tuple[str, ...]
    utc_offsets: tuple[float, ...] = ()  # those that its log had


@dataclass(frozen=True)
class Twin:
    """What-ifs use `current`, which learned from the whole log. `earlier` never saw the held-out cases.

    `validation` is how `earlier` did on those. A twin fitted with no holdout has neither.
    """

    learner: Learner
    current: Model
    earlier: Model | None
    record: FitRecord
    validation: Validation | None

    @property
    def options(self) -> LogOptions:
        """How its log was read."""
        return self.current.options

    @property
    def roster(self) -> Roster | None:
        staffing = self.current.staffing
        return staffing.roster if staffing else None

    def conditions(self, scenario: Scenario) -> Conditions:
        """Check a scenario against this twin."""
        attributes = {attribute.name: attribute.values for attribute in self.current.encoder.attributes}
        conditions = resolve(scenario, self.current.activities, attributes, self.roster)
        for rule in conditions.arrival_rules:
            if not all(each.matches(self._examples(each.attribute)).any() for each in rule.where):
                raise InputError(f"{scenario.place}: no case of this twin meets the `where` of [[arrivals]]. Widen it.")
        staffing = self.current.staffing
        factors = conditions.duration_factors
        for patience in staffing.patience if staffing else ():
            if factors is not None and (factors[self.current.activities.index(patience.left)] != 1).any():
                raise InputError(
                    f'{scenario.place}: [[durations]] names "{patience.left}", which is giving up a wait and has no '
                    "duration of its own. Take it out."
                )
        return conditions

    def _examples(self, name: str) -> pd.Series:
        """Every class of an attribute, with a quantity at both ends of each bin."""
        attribute = next(each for each in self.current.encoder.attributes if each.name == name)
        return attribute.column(np.tile(np.arange(attribute.classes), 2), np.repeat([0.0, 1.0], attribute.classes))

    def save(self, folder: str | Path) -> None:
        """Write it as JSON and safetensors. Other files in the folder are left alone."""
        models = [model for model in (self.current, self.earlier) if model]
        built_in = LEARNERS.get(self.learner.name) is type(self.learner) and is_dataclass(self.learner)
        saved = _Saved(
            self.learner.name,
            asdict(self.learner) if built_in else None,  # type: ignore[call-overload]
            tuple(_SavedModel(model, dict(model.policy.arrays())) for model in models),
            self.record,
            self.validation,
        )
        with output_folder(folder, "twin") as staging:
            storage.write(saved, staging, "twin", FORMAT)

    @classmethod
    def load(cls, folder: str | Path, learner: Learner | None = None) -> "Twin":
        """Read a saved twin. One with a policy of your own needs its `learner`, because loading runs no code."""
        stored = storage.read_stored(_Saved, Path(folder), "twin", FORMAT, _REMEDY)
        saved = stored.value
        if saved.settings is None and (learner is None or learner.name != saved.policy):
            raise InputError(
                f'{folder}: this twin has the policy "{saved.policy}", which is not built in. Open it in Python with '
                "`Twin.load(folder, learner)`, giving the learner that fitted it."
            )
        with storage.damage_explained(Path(folder), "twin", _REMEDY):
            if saved.settings is not None:
                learner = LEARNERS[saved.policy](**saved.settings)
            assert learner is not None
            current, *earlier = (Model(model, learner.restore(model.arrays)) for model in saved.models)
            twin = cls(learner, current, earlier[0] if earlier else None, saved.record, saved.validation)
            if not stored.vouched_for:
                check_twin(twin)
        return twin

    def __repr__(self) -> str:
        staff = f"{len(self.roster.pools)} pools" if self.roster else "no roster"
        return f"<Twin of {self.record.source}: {self.record.cases:,} cases, {self.learner.name}, {staff}>"

    def _repr_html_(self) -> str:
        errors = [self.validation.table] if self.validation else []
        return shown(*errors, title=repr(self)[1:-1], notes=(verdict(self.validation).headline, *self.record.notes))


@dataclass(frozen=True)
class _SavedModel:
    model: Model
    arrays: dict[str, Array]


@dataclass(frozen=True)
class _Saved:
    policy: str
    settings: dict[str, Any] | None
    models: tuple[_SavedModel, ...]
    record: FitRecord
    validation: Validation | None
