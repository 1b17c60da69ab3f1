"""What the figures of a log rest on that only the analyst can judge. `inspect` and `fit` both say it."""

import math
from collections.abc import Iterator

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY
from flowtwin.errors import listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import visits
from flowtwin.logs.ledger import Note
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.logs.usual import usually

LEAST_LEAVING = 10  # Fewer cases are too few to learn leaving from.
UNSEEN_SHARE = 0.95  # An activity is a way of leaving if so many of its events end a case that was never seen.
SELDOM_LAST = 0.2  # An activity is no usual end if a smaller share of its events end a case.
MATERIAL_SHARE = 0.02  # Of cases or of their minutes. Less than this hardly moves a KPI.
LEAST_STAYS = 100  # In a smaller log, any one stay moves the mean.
STAYS_PER_OUTLIER = 1000  # The longest stay in so many is tried as an outlier.
OUTLIER_RATIO = 1.05  # The mean stay with the outliers, over that without them, that is worth a note.


def doubts(log: EventLog) -> list[Note]:
    """The notes of the reading, and what the log itself gives cause for."""
    if not log.whole.any():
        text = "No case lies whole in this extract, so there are no KPIs. Export a longer period, or check --end"
        return [*log.reading.notes, Note(text)]
    found = (_odd_ends(log), _past_usual_ends(log), _long_stays(log), _unnamed_leaving(log), _of_the_whole(log))
    return [*log.reading.notes, *(note for notes in found for note in notes)]


def _of_the_whole(log: EventLog) -> Iterator[Note]:
    if (share := 1 - log.whole.mean()) > MATERIAL_SHARE:
        yield Note(f"{share:.0%} of cases are not whole. Long stays are the likeliest to be cut off, so KPIs run low")
    if "left" in log.cases:
        untimed = log.cases["left"].eq(1) & ~log.whole
        if count := int(untimed.sum()):
            yield Note("Visits that left unseen at no known time, so a twin learns too little leaving", count)
    if overlaps := int((log.events["start"].to_numpy(float) < log.ready - ROUNDING_MINUTES).sum()):
        yield Note("Steps that start before the previous one is done, taken in order of completion", overlaps)
    if not (log.clock.wall(log.done) % DAY).any():
        yield Note("Every time is at midnight. If another column has the time of day, name it with --time")
    if not log.options.seen:
        yield Note("For the time to be seen (TPIA), name the activity of being seen with --seen")


def _last_shares(log: EventLog) -> tuple[Ints, Floats]:
    """For each activity, the whole cases that end with it, and their share of its events."""
    size = len(log.activities)
    last = np.bincount(log.activity[log.bounds[1:] - 1][log.whole], minlength=size)
    return last, last / np.bincount(log.activity, minlength=size).clip(1)


def _odd_ends(log: EventLog) -> Iterator[Note]:
    last, share = _last_shares(log)
    odd = np.flatnonzero((last > 0) & (share < SELDOM_LAST))
    if len(odd) and not (log.options.end or log.options.steps):
        yield Note(
            "If last steps were not recorded, name the true ends with --end. Cases counted as finished although their "
            "last activity seldom ends one",
            int(last[odd].sum()),
            f"which stop at {listing((log.activities[each] for each in odd), 5)}",
        )


def _past_usual_ends(log: EventLog) -> Iterator[Note]:
    """A note that is signed the next morning lengthens a stay, unless the end is named."""
    if log.options.end or log.options.steps:
        return
    is_last = np.diff(log.case, append=-1) != 0
    after = log.departure[log.case] - log.done
    usually_ends = usually(_last_shares(log)[1], on_a_tie=True)
    passed = ~is_last & usually_ends[log.activity] & (after > 0)
    if after[passed].sum() > MATERIAL_SHARE * (log.departure - log.arrival).sum():
        yield Note(
            "If later steps are only charting, name the ends with --end. Cases whose stay goes on after an activity "
            "that usually ends one",
            len(np.unique(log.case[passed])),
            f"after {listing(log.events['activity'][passed].unique(), 5)}",
        )


def _long_stays(log: EventLog) -> Iterator[Note]:
    stays = visits(log)["los"].sort_values()
    if len(stays) < LEAST_STAYS:
        return
    few = math.ceil(len(stays) / STAYS_PER_OUTLIER)
    mean_without = stays.iloc[:-few].mean()
    if stays.mean() <= OUTLIER_RATIO * mean_without:
        return
    longest = log.cases["id"].iloc[stays.index[-1]]
    days = stays.iloc[-1] / DAY
    yield Note(
        f"A few very long stays raise the mean stay by over {OUTLIER_RATIO - 1:.0%}",
        detail=f"without the longest {few:,}, it would be {mean_without:,.1f} minutes. The longest is case "
        f'"{longest}", at {days:,.1f} days',
    )


def _unnamed_leaving(log: EventLog) -> Iterator[Note]:
    """The last activities that only cases who were never seen have, if `left` does not list them."""
    table = visits(log)
    size = len(log.activities)
    last = log.activity[log.bounds[1:] - 1][table.index]
    unseen = np.bincount(last[table["tpia"].isna()], minlength=size)
    events = np.bincount(log.activity, minlength=size)
    likely = np.flatnonzero((unseen >= LEAST_LEAVING) & (unseen >= UNSEEN_SHARE * events))
    names = [log.activities[number] for number in likely if log.activities[number] not in log.options.left]
    if names and log.options.seen:
        yield Note(
            f"Only cases that were never seen end with {listing(names, 5)}. If they gave up waiting, name that with "
            "--left: otherwise nobody in the twin gives up in a longer queue, and it overstates what staff changes do"
        )
