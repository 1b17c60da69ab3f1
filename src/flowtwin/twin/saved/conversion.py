"""Between the schema and the classes in memory. When a field in memory is renamed, only this file follows it."""

from dataclasses import asdict, fields, is_dataclass
from typing import Any, TypeVar

from flowtwin.arrivals import ArrivalProcess
from flowtwin.engine.queue_rule import Hurry
from flowtwin.logs.options import LogOptions
from flowtwin.policies import LEARNERS, LSTM, Learner
from flowtwin.rate_variation import RateFactor
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.deadline import Deadline
from flowtwin.simulation.model import Model, ObservedRange
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.profile import Profile
from flowtwin.simulation.recalibration import Recalibration
from flowtwin.simulation.recording import Recording, WorkShare
from flowtwin.simulation.variants import TwinVariant
from flowtwin.staffing.check import Contradiction
from flowtwin.staffing.queues import Habits, HiddenWork, Patience, Queue, Staffing, Turnaround
from flowtwin.staffing.recovered_pool import PoolFindings
from flowtwin.state.attributes import Attribute
from flowtwin.state.census import Workload
from flowtwin.state.features import Encoder
from flowtwin.state.timetable import Timetable, WorkClock
from flowtwin.twin.mismatches import Mismatch
from flowtwin.twin.record import FitRecord
from flowtwin.twin.saved import schema
from flowtwin.twin.saved.outlining import restored_roster, restored_selections
from flowtwin.twin.validation import Validation

Form = TypeVar("Form", bound=schema.Saved)
Value = TypeVar("Value")
ROSTER_FIELDS = ("week", "dated", "dated_until", "where", "held_until", "reserved", "inferred", "cost")


def _saved(form: type[Form], value: object, **given: object) -> Form:
    """Each field that is not `given` is the attribute of `value` that has its name, and so on within it."""
    alike = {name: getattr(value, name) for name in form.model_fields if name not in given}
    return form.model_validate(alike | given, from_attributes=True)


def _restored(kind: type[Value], saved: schema.Saved, **given: object) -> Value:
    """A field that is neither `given` nor in the schema is an error, so that none falls back on its default unseen."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    alike: dict[str, Any] = {name: getattr(saved, name) for name in names if name not in given}
    return kind(**alike, **given)


def saved_twin(
    learner: Learner, current: Model, earlier: Model | None, record: FitRecord, validation: Validation | None
) -> schema.SavedTwin:
    built_in = LEARNERS.get(learner.name) is type(learner) and is_dataclass(learner)
    settings = asdict(learner) if built_in else None  # type: ignore[call-overload]
    schema.require(earlier is None or earlier.options == current.options, "The format holds one set of log options.")
    return schema.SavedTwin(
        learner=schema.SavedLearner(name=learner.name, settings=settings),
        log_options=_saved(schema.SavedLogOptions, current.options),
        current=_saved_model(current),
        earlier=_saved_model(earlier) if earlier else None,
        record=_saved(schema.SavedRecord, record),
        validation=_saved(schema.SavedValidation, validation) if validation else None,
    )


def _saved_model(model: Model) -> schema.SavedModel:
    attributes = model.encoder.attributes
    staffing = model.staffing
    work = [_saved(schema.SavedWorkShare, share, activity=name) for name, share in model.recording.work]
    schema.require(model.arrivals.attributes == attributes, "The format holds one list of attributes for a model.")
    return _saved(
        schema.SavedModel,
        model,
        attributes=attributes,
        features=model.encoder,
        timetable=_saved_timetable(model.timetable),
        roster_source=staffing.source if staffing else None,
        resources=[_saved_resource(queue) for queue in model.queues],
        patience=[_saved_patience(each, attributes) for each in model.patience],
        recording=_saved(schema.SavedRecording, model.recording, work=work),
        policy=dict(model.policy.arrays()),
    )


def restored_model(saved: schema.SavedModel, options: schema.SavedLogOptions, learner: Learner) -> Model:
    attributes = tuple(_restored(Attribute, each) for each in saved.attributes)
    work = tuple((each.activity, _restored(WorkShare, each)) for each in saved.recording.work)
    encoder = _restored_encoder(saved, attributes)
    if isinstance(learner, LSTM):
        # The compiled step checks no bounds, so features of another width would be read as if they fitted.
        width = len(saved.policy["network.embedding.features"])
        schema.require(width == len(encoder.names), '"features" does not fit the network')
    return _restored(
        Model,
        saved,
        options=_restored(LogOptions, options),
        encoder=encoder,
        arrivals=_restored_arrivals(saved.arrivals, attributes),
        corrections=_restored_corrections(saved.corrections),
        pace=_restored(Pace, saved.pace),
        timetable=_restored_timetable(saved.timetable),
        staffing=_restored_staffing(saved, attributes),
        observed=_restored(ObservedRange, saved.observed),
        recording=_restored(Recording, saved.recording, work=work),
        policy=learner.restore(saved.policy),
        variants=tuple(map(_restored_variant, saved.variants)),
    )


def _restored_corrections(saved: schema.SavedCorrections) -> Corrections:
    recalibration = _restored(Recalibration, saved.recalibration) if saved.recalibration else None
    deadline = _restored(Deadline, saved.deadline) if saved.deadline else None
    return _restored(Corrections, saved, recalibration=recalibration, deadline=deadline)


def _restored_variant(saved: schema.SavedVariant) -> TwinVariant:
    pools = {name: _restored(Habits, each, **_turnaround_and_hurry(each)) for name, each in saved.pools.items()}
    return _restored(TwinVariant, saved, pools=pools)


def _turnaround_and_hurry(saved: schema.SavedHabits | schema.SavedResource) -> dict[str, object]:
    return {"turnaround": _restored(Turnaround, saved.turnaround), "hurry": Hurry(**saved.hurry.model_dump())}


def _restored_encoder(saved: schema.SavedModel, attributes: tuple[Attribute, ...]) -> Encoder:
    features = saved.features
    workload = _restored(Workload, features.workload) if features.workload else None
    return _restored(Encoder, features, activities=saved.activities, attributes=attributes, workload=workload)


def _restored_arrivals(saved: schema.SavedArrivals, attributes: tuple[Attribute, ...]) -> ArrivalProcess:
    daily = _restored(RateFactor, saved.daily)
    hourly = _restored(RateFactor, saved.hourly)
    return _restored(ArrivalProcess, saved, daily=daily, hourly=hourly, attributes=attributes)


def _saved_timetable(timetable: Timetable) -> schema.SavedTimetable:
    opening = timetable.opening.speed if timetable.opening else None
    rounds = {name: clock.speed for name, clock in timetable.rounds.items()}
    wards = {name: clock.speed for name, clock in timetable.wards.items()}
    return schema.SavedTimetable(opening=opening, rounds=rounds, wards=wards)


def _restored_timetable(saved: schema.SavedTimetable) -> Timetable:
    opening = None if saved.opening is None else WorkClock(saved.opening)
    rounds = {name: WorkClock(speed) for name, speed in saved.rounds.items()}
    wards = {name: WorkClock(speed) for name, speed in saved.wards.items()}
    return _restored(Timetable, saved, opening=opening, rounds=rounds, wards=wards)


def _restored_staffing(saved: schema.SavedModel, attributes: tuple[Attribute, ...]) -> Staffing | None:
    if saved.roster_source is None:
        return None
    by_name: dict[str | None, Attribute] = {attribute.name: attribute for attribute in attributes}
    queues = tuple(_restored_queue(resource) for resource in saved.resources)
    patience = tuple(_restored(Patience, each, attribute=by_name.get(each.attribute)) for each in saved.patience)
    return _restored(Staffing, saved, queues=queues, patience=patience, source=saved.roster_source)


def _saved_resource(queue: Queue) -> schema.SavedResource:
    roster = queue.roster
    return _saved(
        schema.SavedResource,
        queue,
        stated_turnaround=roster.turnaround,
        **{name: getattr(roster, name) for name in ROSTER_FIELDS},
    )


def _restored_queue(saved: schema.SavedResource) -> Queue:
    return _restored(
        Queue,
        saved,
        roster=restored_roster(saved),
        at_once=restored_selections(saved.at_once),
        work=_restored(HiddenWork, saved.work) if saved.work else None,
        **_turnaround_and_hurry(saved),
    )


def _saved_patience(patience: Patience, attributes: tuple[Attribute, ...]) -> schema.SavedPatience:
    attribute = patience.attribute
    schema.require(attribute in (None, *attributes), "The format holds one list of attributes for a model.")
    return _saved(schema.SavedPatience, patience, attribute=attribute.name if attribute else None)


def restored_record(saved: schema.SavedRecord) -> FitRecord:
    pools = {name: _restored_findings(pool) for name, pool in saved.pools.items()}
    return _restored(FitRecord, saved, pools=pools, mismatches=_restored_mismatches(saved))


def _restored_mismatches(saved: schema.SavedRecord | schema.SavedValidation) -> tuple[Mismatch, ...]:
    return tuple(_restored(Mismatch, each) for each in saved.mismatches)


def _restored_findings(saved: schema.SavedPoolFindings) -> PoolFindings:
    contradictions = tuple(_restored(Contradiction, each) for each in saved.contradictions)
    return _restored(PoolFindings, saved, contradictions=contradictions)


def restored_validation(saved: schema.SavedValidation) -> Validation:
    observed = _restored(Profile, saved.observed)
    simulated = _restored(Profile, saved.simulated)
    mismatches = _restored_mismatches(saved)
    return _restored(
        Validation, saved, observed=observed, simulated=simulated, mismatches=mismatches, drift=None, profiles=()
    )
