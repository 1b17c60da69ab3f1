"""What an analyst should know about a fit before relying on it."""

from collections.abc import Iterator

from flowtwin.errors import listing
from flowtwin.logs.doubts import doubts
from flowtwin.privacy import spelled_count
from flowtwin.staffing.turnaround import LEAST_STEPS
from flowtwin.twin.lessons import Lessons

FEW_CASES = 2000
OFF_BY = 0.1
UNNAMED = (
    "Neither --seen nor --left was given. If some cases give up waiting, name that activity with --left: otherwise "
    "nobody in the twin gives up in a longer queue, and it overstates what staffing changes do."
)


def fit_notes(lessons: Lessons, stay_ratio: float) -> Iterator[str]:
    log, learned = lessons.log, int(lessons.learned.sum())
    if set_aside := len(log.set_aside):
        yield f"Rows of the log that were set aside: {spelled_count(set_aside)}. The inspect command lists them."
    offered = int(lessons.part.sum())
    if (unlearned := offered - learned) > 0.01 * offered or not log.whole[lessons.part].all():
        yield (
            f"Cases that were not learned from: {spelled_count(unlearned)}. They are cut off, or came so late that "
            "the log could hold only the quick ones whole."
        )
    yield from (note.shareable for note in doubts(log))
    if lessons.study and not (log.options.seen or log.options.left):
        yield UNNAMED
    if learned < FEW_CASES:
        yield f"The twin learned from only {learned:,} cases, so its errors can be much wider than its intervals."
    for what, recency in (("Stays or routes", lessons.recency), ("Arrivals", lessons.arrival_recency)):
        if recency.half_life_weeks:
            yield (
                f"{what} in recent weeks differ from older ones, so the twin leans on them: a week counts half after "
                f"{recency.half_life_weeks:g} weeks, which forecast the log's own weeks best."
            )
    if not (lessons.study or lessons.encoder.sees_crowd):
        yield "The log does not show that crowds slow cases down, so in this twin more arrivals change no one's wait."
    if rounds := lessons.timetable.rounds:
        yield f"Many steps of {listing(rounds)} end at set times of day, and they do so in the twin too."
    if lessons.timetable.opening:
        yield "Work all but stops for part of the week, so steps outside a pool pause in those hours."
    if abs(stay_ratio - 1) > OFF_BY:
        yield f"On the arrivals that it learned from, the twin's mean stay is off by {stay_ratio - 1:+.0%}."
    for name, pool in lessons.study.pools.items() if lessons.study else ():
        yield from (f"The log contradicts the roster for {found}." for found in pool.contradictions)
        if pool.steps < LEAST_STEPS:
            yield f'"{name}" served only {pool.steps} steps, which is too few to estimate their turnaround.'
        if pool.turnaround > pool.service_mean:
            yield (
                f'"{name}" spend more time between steps ({pool.turnaround:.1f} minutes) than on them '
                f"({pool.service_mean:.1f}). If the roster counts staff who do other work, one more will help more "
                "than the twin says."
            )
