"""From the measures that a user asks for to a study's `Scorecard`."""

from collections.abc import Mapping, Sequence

from flowtwin.errors import InputError, listing, within
from flowtwin.logs.kpis import TargetStays
from flowtwin.logs.names import column_key, find_name
from flowtwin.scenarios import Conditions
from flowtwin.simulation.model import Model
from flowtwin.simulation.scorecard import ENDING, Breakdown, Scorecard, SeenTarget
from flowtwin.staffing.roster_where import read_where
from flowtwin.studies.boarding import boarding_steps
from flowtwin.studies.targets import MOST_STAY_MINUTES, checked_stays

MOST_CLASSES = 30

Names = str | Sequence[str]
SeenTargets = float | Mapping[str, float] | None


def scorecard_for(
    model: Model,
    conditions: Sequence[Conditions],
    target_stay_minutes: TargetStays,
    target_seen_minutes: SeenTargets = None,
    boarding: Names = (),
    by: Names = (),
    by_day: bool = False,
) -> Scorecard:
    steps = [find_name(name, model.activities, "activity", "--boarding") for name in as_names(boarding)]
    return Scorecard(
        target_stay_minutes=checked_stays(target_stay_minutes),
        seen_targets=_seen_targets(model, target_seen_minutes),
        splits=tuple(dict.fromkeys(_split(model, name) for name in as_names(by))),
        on_call=tuple(dict.fromkeys(rule.pool for each in conditions for rule in each.rules)),
        is_priced=any(each.payroll.is_priced for each in conditions),
        by_day=by_day,
        boarding=tuple(steps) or boarding_steps(model),  # Last, as it simulates.
    )


def as_names(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _seen_targets(model: Model, wanted: SeenTargets) -> tuple[SeenTarget, ...]:
    """One for everyone comes last, whatever its place."""
    by_class = wanted if isinstance(wanted, Mapping) else {} if wanted is None else {"": wanted}
    if by_class and not model.options.seen:
        raise InputError("--target-seen needs a time to be seen. Fit the twin with --seen.")
    values = {attribute.name: attribute.values for attribute in model.encoder.attributes}
    targets = []
    for typed, minutes in by_class.items():
        within("--target-seen", minutes, 0, MOST_STAY_MINUTES)
        try:
            targets.append(SeenTarget(read_where(typed, values), minutes))
        except InputError as error:
            raise InputError(f"--target-seen: {error}") from None
    return tuple(sorted(targets, key=lambda target: not target.where))


def _split(model: Model, name: str) -> Breakdown:
    endings = (ENDING, *filter(None, [model.options.ending]))
    splits = [*(Breakdown(each.name, each) for each in model.encoder.attributes), *map(Breakdown, endings)]
    split = next((each for each in splits if column_key(each.name) == column_key(name)), None)
    if split is None:
        raise InputError(
            f'--by is "{name}", but this twin knows {listing(each.name for each in splits)}. Choose one of those, or '
            "fit it again with --attributes."
        )
    if split.attribute and len(split.attribute.values or ()) > MOST_CLASSES:
        raise InputError(f'--by "{split.name}" has {split.attribute.classes} values, and the limit is {MOST_CLASSES}.')
    return split
