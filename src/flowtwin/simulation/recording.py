"""Whether the log shows when being seen starts. Simulated visits pass through this, so that both are measured alike."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import LEAST_GROUP

SOJOURN_BANDS = 12
LEVELS = 10
RIDGE = 10.0  # steps: a class's own mean counts only once it has about so many
LEAST_USUAL_SHARE = 0.2  # of the mean, since a linear fit can fall below zero


@dataclass(frozen=True)
class WorkShare:
    """How much of a step's sojourn lies after its start, where no pool simulates the wait.

    An urgent case's long sojourn is mostly work, and a minor one's mostly waiting. So a sojourn is first divided by the
    work that is `usual` for its case's attributes. Each band of that ratio, between the `edges`, has a row of equally
    likely `shares`.
    """

    usual: Floats
    edges: Floats
    shares: Floats

    @classmethod
    def learn(cls, sojourn: Floats, work: Floats, features: Floats) -> "WorkShare":
        centred = features - features.mean(axis=0)
        ridge = RIDGE * np.eye(features.shape[1])
        slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ work)
        intercept = work.mean() - features.mean(axis=0) @ slopes
        usual = np.array([LEAST_USUAL_SHARE * work.mean(), intercept, *slopes])
        ratio = sojourn / _usual_work(usual, features)
        levels = int(np.clip(len(work) // LEAST_GROUP, 1, LEVELS))
        band_count = int(np.clip(len(work) // (LEAST_GROUP * LEVELS), 1, SOJOURN_BANDS))
        bands = np.array_split(np.argsort(ratio), band_count)
        shares = np.empty((len(bands), levels))
        for row, band in enumerate(bands):
            cells = np.array_split(band[np.argsort(work[band] / sojourn[band])], levels)
            shares[row] = [work[cell].sum() / sojourn[cell].sum() for cell in cells]
        edges = [ratio[band[:LEAST_GROUP]].mean() for band in bands[1:]]  # No edge is one patient's own sojourn.
        return cls(usual, np.array(edges), shares)

    def draw(self, sojourn: Floats, features: Floats, uniform: Floats) -> Floats:
        band = np.searchsorted(self.edges, sojourn / _usual_work(self.usual, features))
        return self.shares[band, (uniform * self.shares.shape[1]).astype(int)]


def _usual_work(usual: Floats, features: Floats) -> Floats:
    """`usual` holds the least minutes, the intercept, and a slope for each attribute feature."""
    return np.maximum(usual[1] + features @ usual[2:], usual[0])


@dataclass(frozen=True)
class Recording:
    """The log has the start of `start_share` of the first `seen` steps. `work` is by their activity."""

    start_share: float = 0.0
    work: tuple[tuple[str, WorkShare], ...] = ()

    @classmethod
    def learn(cls, log: EventLog, features: Floats) -> "Recording":
        """`features` are those of each case's attributes."""
        seen = np.flatnonzero(log.is_any(log.options.seen))
        first = seen[np.unique(log.case[seen], return_index=True)[1]]
        work = log.done - log.events["start"].to_numpy(float)
        started = first[work[first] > 0]
        if len(started) < LEAST_GROUP:
            return cls()
        sojourn = log.done - log.ready
        shares = []
        for name in log.options.seen:
            own = started[log.is_any((name,))[started] & (sojourn[started] > 0)]
            if len(own) >= LEAST_GROUP:
                shares.append((name, WorkShare.learn(sojourn[own], work[own], features[log.case[own]])))
        return cls(len(started) / len(first), tuple(shares))

    def starts(self, log: EventLog, features: Floats, uniform: Floats) -> Floats:
        """The starts of a simulated log, with those of `seen` steps outside the pools. The arrays are by case."""
        start = log.events["start"].to_numpy(float, copy=True)
        for name, share in self.work:
            rows = np.flatnonzero(log.is_any((name,)) & np.isnan(start))
            case = log.case[rows]
            sojourn = log.done[rows] - log.ready[rows]
            work = sojourn * share.draw(sojourn, features[case], uniform[case])
            start[rows] = np.maximum(log.done[rows] - work, log.arrival[case])
        return start
