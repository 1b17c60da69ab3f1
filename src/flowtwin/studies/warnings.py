"""When a scenario's figures cannot be taken at face value."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np

from flowtwin.simulation.summary import Summary
from flowtwin.studies.intervals import interval

EVERYWHERE = ""
FULL_LOAD = 0.97  # Above this, a queue takes longer to settle than a study runs.
GROWTH = 1.5
LEAST_GROWTH = 3.0
FAR_OUTSIDE = 0.15  # the share of hours above the log's 99th percentile of the census
MANY_MORE_LEAVE = 0.05  # the rise in the share who leave unseen, if it also doubles
MAY_EXPLODE = (
    "Within the error of the fit, the queues grow until the simulation has to be stopped. The true figures may lie far "
    "above their intervals."
)
BLIND_TO_ARRIVALS = (
    "This twin cannot tell what the number of arrivals does to waits: its log does not show crowds slowing cases down, "
    "and it has no roster. No change here is no evidence of none. Fit it with --roster."
)


def overload(summaries: Sequence[Summary]) -> dict[str, str]:
    """A sentence for each pool whose queue grows without bound. One under `EVERYWHERE` is about a stopped run."""
    if exploded := sum(summary.exploded for summary in summaries):
        stopped = f"{exploded} of {len(summaries)} replications were stopped"
        return {EVERYWHERE: f"Overloaded: thousands were present at once, so {stopped}, and no figures are given."}
    found = {}
    for pool in summaries[0].loads:
        load, early, late = np.array([astuple(summary.loads[pool]) for summary in summaries]).T
        clearly_rises = interval(late - GROWTH * early).low > 0
        growing = clearly_rises and (late - early).mean() > LEAST_GROWTH
        if load.mean() >= FULL_LOAD or growing:
            found[pool] = (
                f'Overloaded: the cases that "{pool}" serve fill {load.mean():.0%} of their rostered time, not '
                "counting any who give up. Waits and stays may depend on how many days are simulated."
            )
    return found


def leaving(left_share: float, in_log: float) -> Iterator[str]:
    """A class that was always seen soon has shown nothing of how long it would wait."""
    if left_share > max(2 * in_log, in_log + MANY_MORE_LEAVE):
        yield (
            f"Far more leave unseen than the twin learned from: {left_share:.0%}, against {in_log:.0%} in the log. "
            "Patience in such waits is extrapolated, also for urgent cases. Those who leave have no time to be seen, "
            "so the true waits may be much longer."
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
