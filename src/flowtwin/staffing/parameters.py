"""What only the waits reveal of a pool. Each field is calibrated, and the pool's model says what it does."""

from dataclasses import dataclass, field, fields
from typing import Any

from flowtwin.estimation import Parameter


def _calibrated(parameter: Parameter, shapes_service: bool = False, question: str = "", of_staff: bool = True) -> Any:
    """A policy learns what `shapes_service`, so no variant of a twin changes it.

    Where the log leaves the parameter open, the report asks its `question`. One that is not `of_staff` in general is
    calibrated only where a model asks for it.
    """
    about = {"parameter": parameter, "shapes_service": shapes_service, "question": question, "of_staff": of_staff}
    return field(default=parameter.usual, metadata=about)


@dataclass(frozen=True)
class PoolParameters:
    """All but `work` leave the pool's load as it is, so that each can be moved far without the queue exploding."""

    # The log of a factor on the share of rostered time that a step takes up, all in all.
    work: float = _calibrated(Parameter(0.0, spread=0.3, step=-0.04, low=-1.5, high=1.0))
    # The share of a step's busy time that comes after its completion, and its coefficient of variation.
    # Below zero, completions are recorded after the server has moved on.
    turnaround: float = _calibrated(
        Parameter(0.0, spread=0.2, step=0.06, low=-0.6, high=0.85), question="how long they stay busy after a step"
    )
    turnaround_variation: float = _calibrated(Parameter(0.7, spread=0.45, step=0.5, low=0.0, high=2.5))
    # The most service time that is saved, and the queue for each server at which it is.
    hurry: float = _calibrated(
        Parameter(0.0, spread=0.15, step=0.1, low=0.0, high=0.5), question="how much they hurry when many wait"
    )
    hurry_full_at: float = _calibrated(Parameter(2.5, spread=1.0, step=1.0, low=0.3, high=6.0))
    # The most of the turnaround that is put off then, as breaks and notes are.
    put_off: float = _calibrated(Parameter(0.0, spread=0.1, step=0.3, low=0.0, high=0.95), of_staff=False)
    # The chance of being one short for a shift.
    absence: float = _calibrated(
        Parameter(0.0, spread=0.15, step=0.2, low=0.0, high=0.6), question="how often they are one short"
    )
    # The share of their time that staff are on a break.
    breaks: float = _calibrated(Parameter(0.0, spread=0.07, step=0.06, low=0.0, high=0.4))
    # The share of the variation in service that steps at nearby times have in common, and the log of its hours.
    pace_share: float = _calibrated(Parameter(0.0, spread=0.1, step=0.06, low=0.0, high=0.6))
    pace_log_hours: float = _calibrated(Parameter(2.0, spread=0.8, step=0.8, low=0.0, high=4.6))
    # The log of a factor on how long patients will wait.
    patience: float = _calibrated(Parameter(0.0, spread=0.2, step=0.2, low=-1.0, high=1.0))
    # Powers on the recovered service times, which recovery blurs: on the means of classes, and within a class.
    contrast: float = _calibrated(Parameter(1.0, spread=0.15, step=0.15, low=0.3, high=2.0), shapes_service=True)
    spread: float = _calibrated(Parameter(1.0, spread=0.2, step=0.15, low=0.2, high=2.0), shapes_service=True)
    # Tens of minutes more than first thought, for cleaning a bed whose taking has no stamp, and its variation.
    cleaning: float = _calibrated(
        Parameter(0.0, spread=1.0, step=0.4), question="how long beds take to clean", of_staff=False
    )
    cleaning_variation: float = _calibrated(Parameter(0.7, spread=0.45, step=-0.4, low=0.0, high=2.0), of_staff=False)
    # How much longer than first thought the queue is at which places beyond the count of the beds are used.
    corridor: float = _calibrated(
        Parameter(0.0, spread=3.0, step=1.0, low=-10.0, high=30.0, is_whole=True), True, of_staff=False
    )
    # How many more such places there are than were seen in use together, since some are always being cleaned.
    more_places: float = _calibrated(
        Parameter(0.0, 1.5, step=1.0, low=0.0, high=6.0, is_whole=True), True, of_staff=False
    )
    # Where work is stamped as it starts: a factor on the time that seems to pass before a patient joins the queue.
    lead: float = _calibrated(Parameter(1.0, spread=0.5, step=-0.4, low=0.0, high=1.5), True, of_staff=False)
    # A later contact there: the log of its length over that of the first, the arsinh of its head start in busy times,
    # and the log of a factor on the time that seems to pass until its end, without its wait.
    later_work: float = _calibrated(Parameter(-0.8, spread=0.4, step=0.4, low=-2.5, high=0.7), True, of_staff=False)
    later_priority: float = _calibrated(Parameter(2.0, spread=2.0, step=-1.0, low=-2.0, high=7.0), True, of_staff=False)
    later_minutes: float = _calibrated(Parameter(0.0, spread=0.1, step=-0.04, low=-1.0, high=0.3), True, of_staff=False)


DECLARED = {each.name: each.metadata for each in fields(PoolParameters)}
