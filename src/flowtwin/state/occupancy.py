"""How many are present over time."""

import numpy as np

from flowtwin.arrays import Floats, Ints


def present_at(times: Floats, entered: Floats, left: Floats) -> Ints:
    """How many have entered by each time, and not yet left."""
    come = np.searchsorted(np.sort(entered), times, side="right")
    gone = np.searchsorted(np.sort(left), times, side="right")
    return come - gone


def mean_present(edges: Floats, entered: Floats, left: Floats) -> Floats:
    """The exact time average of those present between each two edges."""
    return np.diff(_time_since(edges, entered) - _time_since(edges, left)) / np.diff(edges)


def _time_since(edges: Floats, moments: Floats) -> Floats:
    """At each edge, the sum over earlier moments of the time since them, counted from the first edge at most."""
    within = np.clip(moments, edges[0], edges[-1])
    moments = np.sort(within) - edges[0]
    times = edges - edges[0]
    count = np.searchsorted(moments, times)
    return count * times - np.concatenate([[0.0], np.cumsum(moments)])[count]
