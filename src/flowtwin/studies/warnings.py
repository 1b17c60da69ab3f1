"""When a scenario's figures cannot be taken at face value."""

from collections.abc import Iterator, Sequence

import numpy as np

from flowtwin.simulation.summary import Summary
from flowtwin.studies.intervals import interval

FULL_LOAD = 0.97  # Above this, a queue takes longer to settle than a study runs.
GROWTH, LEAST_GROWTH = 1.5, 3.0
FAR_OUTSIDE = 0.15  # the share of hours above the log's 99th percentile of the census


def overload(summaries: Sequence[Summary]) -> Iterator[str]:
    """A sentence for each queue that grows without bound."""
    if exploded := sum(summary.exploded for summary in summaries):
        yield (
            f"Overloaded: thousands were present at once, so {exploded} of {len(summaries)} replications were "
            "stopped, and no figures are given."
        )
        return
    for pool in summaries[0].strain:
        load, early, late = np.array(
            [[s.load, s.early_queue, s.late_queue] for s in (x.strain[pool] for x in summaries)]
        ).T
        growing = interval(late - GROWTH * early).low > 0 and (late - early).mean() > LEAST_GROWTH
        if load.mean() >= FULL_LOAD or growing:
            yield (
                f'Overloaded: the work for "{pool}" is {load.mean():.0%} of their rostered time, and their queue does '
                "not settle. Waits and stays depend on how many days are simulated."
            )


def crowding(summaries: Sequence[Summary], census_high: float, rostered: bool) -> Iterator[str]:
    share = np.mean([summary.crowded_share for summary in summaries])
    if share > FAR_OUTSIDE and not any(summary.exploded for summary in summaries):
        risk = (
            "The queues still follow the roster, but staff and patients may behave differently in such crowds."
            if rostered
            else "The twin holds its inputs within what it has seen, so the true waits are likely to be longer."
        )
        yield (
            f"Far outside the crowding that the twin learned from: more than {census_high:.0f} are present {share:.0%} "
            f"of the time, against 1% in the log. {risk}"
        )
