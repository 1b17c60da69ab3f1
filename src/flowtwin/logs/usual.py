"""What "usually" and "nearly always" mean, wherever a reading goes by the habits of a file."""

from typing import Any

USUAL_SHARE = 0.5  # Above this, a thing happens more often than not.
NEARLY_ALWAYS = 0.9  # A share that leaves room for one step in ten to be charted out of place.


def usually(part: Any, whole: Any = 1, *, on_a_tie: bool = False) -> Any:
    """Whether `part` is most of `whole`, for numbers or arrays. `on_a_tie` is the answer for exactly half."""
    half = USUAL_SHARE * whole
    return part >= half if on_a_tie else part > half
