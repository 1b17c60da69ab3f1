"""A twin as it might as well have come out of its log. What variants do to a result is the error of the fit."""

from dataclasses import dataclass

from flowtwin.arrays import Floats
from flowtwin.staffing.queues import Habits


@dataclass(frozen=True)
class TwinVariant:
    """`arrivals` is a factor on their rate, and `minutes` has one for each activity.

    An activity's minutes also grow by `load_response` percent for each percent more arrivals in a scenario: an answer
    to load that the twin may lack. `pools` has each pool's habits, whose factors are on those of the twin.
    """

    arrivals: float
    minutes: Floats
    load_response: Floats
    pools: dict[str, Habits]
