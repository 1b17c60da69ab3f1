"""Which KPIs a study keeps beside the usual ones, and the classes of case that it splits them by."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flowtwin.arrays import Flags
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays
from flowtwin.selection import Where, label
from flowtwin.state.attributes import Attribute

ENDING = "ending"
QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class SeenTarget:
    """The cases `where` should be seen within so many `minutes`."""

    where: Where
    minutes: float


@dataclass(frozen=True)
class Breakdown:
    """By the values of an `attribute`, or its quarters if it is a quantity. With none, by the last step of a visit."""

    name: str
    attribute: Attribute | None = None

    def classes(self, log: EventLog) -> dict[str, Flags]:
        """The cases of each, by the suffix that its KPIs get."""
        return {f"[{self.name}={value}]": cases for value, cases in self.values(log).items()}

    def values(self, log: EventLog) -> dict[str, Flags]:
        """The cases of each class, by its name. A case with a missing value is of none."""
        attribute = self.attribute
        if attribute is None:
            names = list(log.activities)
            codes = log.activity[log.bounds[1:] - 1]
        elif attribute.values is not None:
            names = list(map(label, attribute.values))
            codes = attribute.codes(log.attributes[attribute.name])
        else:
            numbers = log.attributes[attribute.name].to_numpy(float)
            edges = np.unique([float(f"{edge:.2g}") for edge in np.quantile(attribute.edges, QUARTILES)])
            inner = (f"{low:g} to under {high:g}" for low, high in pairwise(edges))
            names = [f"under {edges[0]:g}", *inner, f"{edges[-1]:g} or more"]
            codes = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))
        return {name: codes == code for code, name in enumerate(names)}


@dataclass(frozen=True)
class Scorecard:
    """The same for all scenarios of a study. Of the `seen_targets`, the first that a case meets is its own.

    `boarding` are the steps that count as such. Some scenario has rules for the pools `on_call`, and a cost if it
    `is_priced`. With `by_day`, the main figures of each day are kept too.
    Of real patients, some days are hidden and only some classes shown.
    """

    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES
    seen_targets: tuple[SeenTarget, ...] = ()
    boarding: tuple[str, ...] = ()
    splits: tuple[Breakdown, ...] = ()
    on_call: tuple[str, ...] = ()
    is_priced: bool = False
    by_day: bool = False
    hidden_days: tuple[int, ...] = ()
    shown_classes: frozenset[str] | None = None
