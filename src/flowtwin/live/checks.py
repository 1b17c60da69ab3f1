"""Whether an export can show the department as it is now, and what the analyst must be told of it."""

from collections.abc import Iterator

import numpy as np

from flowtwin.clock import HOUR, WEEK, as_times
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import OTHER, common_values, spelled_count
from flowtwin.simulation.model import Model
from flowtwin.state.steps import UNKNOWN, activity_numbers

# The arrivals that were due since the last event:
ODD_SILENCE = 3  # None comes 1 time in 20.
STALE_SILENCE = 8  # None comes 1 time in 3,000.
LONG_GAP_QUANTILE = 0.9  # of the gaps between events
USUAL_GAPS = 3  # A silence of fewer such long gaps is usual for this log.
MOST_UNKNOWN_ENDS = 0.005  # of the cases
FEW_CASES = 5


def check_begun(log: EventLog, now: float) -> None:
    if now < log.done.min():
        raise InputError(f"--at lies before {log.source}, which begins at {spelled_instant(log, log.done.min())}.")


def export_notes(model: Model, log: EventLog, now: float) -> Iterator[str]:
    """`log` ends at the instant `now`."""
    yield from _silence(model, log, now)
    if now - log.arrival[0] < (stay := model.observed.long_stay_minutes):
        yield f"The log begins less than {stay / HOUR:.0f} hours before, so it may lack cases that are present."
    first = log.bounds[:-1]
    if (log.done[first] > log.ready[first]).mean() > 0.5:
        yield "Cases enter this log with their first completed step, so the latest arrivals are missing."
    yield from unknown_activities(model, log)


def _silence(model: Model, log: EventLog, now: float) -> Iterator[str]:
    """An export that stops before now would read as a department to which nobody has come, and where nothing ends."""
    arrivals = model.arrivals
    times = np.unique(log.done)
    silence = now - times[-1]
    minutes = log.clock.wall(times[-1:]) + np.arange(min(silence, WEEK))
    due = arrivals.expected(minutes).sum() / HOUR * max(silence / WEEK, 1)
    # Where arrivals come in bursts, or times are rounded, a long silence is nothing odd.
    oddness = due / np.exp(2 * np.hypot(arrivals.daily.sigma, arrivals.hourly.sigma))
    if oddness < ODD_SILENCE:
        return
    if len(times) > FEW_CASES:
        long_gap = np.quantile(np.diff(times), LONG_GAP_QUANTILE)
        if silence < USUAL_GAPS * long_gap:
            return
    found = (
        f"has no event after {spelled_instant(log, times[-1])}, although about {due:,.0f} cases usually come by --at"
    )
    if oddness >= STALE_SILENCE:
        raise InputError(f"{log.source} {found}. Export it up to that time, or give an earlier --at.")
    yield f"The log {found}. If the export stops early, this forecast is too low."


def unknown_activities(model: Model, log: EventLog) -> Iterator[str]:
    """Their events are passed over. Cases that end with one would seem to stay, so more than a few are refused."""
    unknown = activity_numbers(log, model.activities) == UNKNOWN
    found = f"{spelled_count(int(unknown.sum()))} events are of activities that the twin does not know: "
    named = common_values(log.events["activity"][unknown], log.case[unknown])
    found += listing(named or [OTHER], 5)
    unknown_ends = unknown[log.bounds[1:] - 1].sum()
    if unknown.all() or unknown_ends > max(MOST_UNKNOWN_ENDS * len(log.cases), FEW_CASES):
        raise InputError(f"{log.source}: {found}. Cases end with them: name them as its own log did, or fit it again.")
    if unknown.any():
        yield f"{found}. They are passed over."


def spelled_instant(log: EventLog, instant: float) -> str:
    return f"{as_times(log.clock.wall(np.array([instant])))[0]:%Y-%m-%d %H:%M}"
