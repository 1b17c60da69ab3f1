"""A twin: the models learned from one log, and the record of how."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from flowtwin.display import shown
from flowtwin.errors import InputError
from flowtwin.logs.options import LogOptions
from flowtwin.policies import LEARNERS, Learner
from flowtwin.scenarios import Conditions, Outline, Scenario
from flowtwin.scenarios.payroll import with_costs
from flowtwin.scenarios.window import Span
from flowtwin.simulation.model import Model
from flowtwin.staffing.roster import Roster
from flowtwin.twin.record import FitRecord
from flowtwin.twin.saved.conversion import restored_model, restored_record, restored_validation, saved_twin
from flowtwin.twin.saved.folder import damage_explained, read_twin, write_twin
from flowtwin.twin.saved.schema import SavedLearner, SavedModel, SavedTwin
from flowtwin.twin.uncertainty import with_variants
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import verdict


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

    def conditions(self, scenario: Scenario, period: Span | None = None) -> Conditions:
        """Check a scenario against this twin, and against any real `period` that it is run in."""
        model = self.current
        giving_up = tuple(each.left for each in model.patience)
        return Outline(model.activities, model.encoder.attributes, self.roster, giving_up).conditions(scenario, period)

    def with_costs(self, costs: Mapping[str, float] | None) -> "Twin":
        """With the cost of one server for an hour in these pools, in place of the roster's."""
        roster = with_costs(self.roster, costs or {})
        staffing = self.current.staffing
        if not (costs and roster and staffing):
            return self
        queues = tuple(replace(queue, roster=pool) for queue, pool in zip(staffing.queues, roster.pools, strict=True))
        return replace(self, current=replace(self.current, staffing=replace(staffing, queues=queues)))

    def save(self, folder: str | Path) -> None:
        """Write it as JSON and safetensors. Other files in the folder are left alone."""
        saved = saved_twin(self.learner, self.current, self.earlier, self.record, self.validation)
        write_twin(saved, Path(folder))

    @classmethod
    def load(cls, folder: str | Path, learner: Learner | None = None) -> "Twin":
        """Read a saved twin. One with a policy of your own needs its `learner`, because loading runs no code."""
        folder = Path(folder)
        saved, written_in_format = read_twin(folder)
        with damage_explained(folder):
            learner = _learner(saved.learner, learner, folder)
            current = _model(saved.current, saved, learner)
            earlier = _model(saved.earlier, saved, learner) if saved.earlier else None
            validation = restored_validation(saved.validation) if saved.validation else None
            if validation and written_in_format == 1:  # It was saved with its small groups.
                validation = validation.without_small_groups()
        return cls(learner, current, earlier, restored_record(saved.record), validation)

    def __repr__(self) -> str:
        staff = f"{len(self.roster.pools)} pools" if self.roster else "no roster"
        record = self.record
        return f"<Twin of {record.source}: {record.cases:,} cases, {self.learner.name}, {staff}>"

    def _repr_html_(self) -> str:
        errors = [self.validation.table] if self.validation else []
        notes = (verdict(self.validation).headline, *self.record.notes)
        return shown(*errors, title=repr(self)[1:-1], notes=notes)


def _model(model: SavedModel, twin: SavedTwin, learner: Learner) -> Model:
    return with_variants(restored_model(model, twin.log_options, learner), twin.record.cases)


def _learner(saved: SavedLearner, given: Learner | None, folder: Path) -> Learner:
    if saved.settings is not None:
        return LEARNERS[saved.name](**saved.settings)
    if given is None or given.name != saved.name:
        raise InputError(
            f'{folder}: this twin has the policy "{saved.name}", which is not built in. Open it in Python with '
            "`Twin.load(folder, learner)`, giving the learner that fitted it."
        )
    return given
