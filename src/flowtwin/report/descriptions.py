"""What a scenario changes, in words."""

from collections.abc import Iterator

from flowtwin.scenarios import Arrivals, Capacity, Durations, Range, Scenario, Skills
from flowtwin.scenarios.changes import Change


def described(scenario: Scenario) -> Iterator[str]:
    """What was simulated, which a description that was written by hand may not say."""
    for _, change in scenario.tables:
        where = " and ".join(f"{name} {_wanted(values)}" for name, values in change.where.items())
        parts = [_what(change, f" with {where}" if where else "")]
        for when in filter(None, (change.dates, change.days, change.hours)):
            parts += [when] if isinstance(when, str) else when
        if isinstance(change, Capacity):
            parts += _terms(change)
        yield ", ".join(parts)


def _terms(change: Capacity) -> Iterator[str]:
    if when := change.when:
        yield f"while {when.waiting} or more wait"
        yield from [f"after {when.delay_minutes:g} minutes"] * bool(when.delay_minutes)
        yield from [f"for at least {when.stay_minutes:g} minutes"] * bool(when.stay_minutes)
    if change.cost is not None:
        yield f"at {change.cost:g} an hour"


def _what(change: Change, with_attributes: str) -> str:
    for_cases = with_attributes and f" for cases{with_attributes}"
    if isinstance(change, Capacity):
        if change.servers is None:
            return f"{change.pool}{for_cases} {change.change:+}"
        return f"{change.pool}{for_cases} set to {change.servers}"
    if isinstance(change, Durations):
        return f"time of {change.activity}{for_cases} \u00d7 {change.factor:g}"
    if isinstance(change, Skills):
        time = f", in {change.factor:g} \u00d7 the time" if change.factor else ""
        return f"{change.pool} also do {change.work}{for_cases}{time}"
    assert isinstance(change, Arrivals)
    return f"arrivals{with_attributes} \u00d7 {change.factor:g}"


def _wanted(values: Range | tuple[object, ...]) -> str:
    if not isinstance(values, Range):
        return " or ".join(map(str, values))
    ends = {"from": values.min, "up to": values.max}
    given = [f"{word} {end:g}" for word, end in ends.items() if end is not None]
    return " ".join(given)
