"""What each KPI is called, and how its figures are written, in pages, plots and the terminal alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from flowtwin.clock import DAY, HOUR
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, WORST_DAY, TargetStays, stay_kpis

MISSING = "n/a"
DURATIONS = {"tpia": "time to be seen", "los": "length of stay"}
STATISTICS = {"mean": "mean {}", "median": "median {}", "p90": "90th percentile of {}"}


@dataclass(frozen=True)
class Unit:
    """`size` is one unit as the library counts. A share changes by points, so a change has its own `step`."""

    size: float
    name: str
    symbol: str
    step: str
    step_symbol: str


MINUTES = Unit(1, "minutes", " min", " minutes", " min")
HOURS = Unit(HOUR, "hours", " h", " hours", " h")
DAYS = Unit(DAY, "days", " days", " days", " days")
PERCENT = Unit(0.01, "%", "%", " percentage points", " points")
COUNT = Unit(1, "", "", "", "")
MONEY = COUNT
SUMMED_HOURS = Unit(1, "hours", " h", " hours", " h")


def time_unit(typical_minutes: float) -> Unit:
    if typical_minutes >= 3 * DAY:
        return DAYS
    return HOURS if typical_minutes >= 12 * HOUR else MINUTES


def number(value: float, sign: str = "") -> str:
    """Enough digits that nothing but zero is written as zero."""
    if not math.isfinite(value):
        return MISSING
    if abs(value) < 1e-9:
        return "0"
    return f"{value:{sign},.{_decimals(abs(value))}f}"


def _decimals(size: float) -> int:
    if size >= 99.95:
        return 0
    if size >= 0.995:
        return 1
    return max(2, -math.floor(math.log10(size)))


def percent(value: float, sign: str = "") -> str:
    """Of a figure that is already in percent."""
    return f"{value:{sign},.1f}%" if math.isfinite(value) else MISSING


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class KpiFormat:
    """`label` reads on from "the"."""

    label: str
    unit: Unit

    @property
    def title(self) -> str:
        return capitalised(self.label)

    @property
    def axis(self) -> str:
        return f"{self.title} ({self.unit.name})" if self.unit.name else self.title

    def figure(self, value: float, sign: str = "") -> str:
        return number(value / self.unit.size, sign)

    def value(self, value: float) -> str:
        return self.figure(value) + self.unit.symbol if math.isfinite(value) else MISSING

    def spoken(self, value: float) -> str:
        """`value` for a sentence, with the unit in full."""
        if self.unit in (PERCENT, COUNT):
            return self.value(value)
        return f"{self.figure(value)} {self.unit.name}"

    def span(self, low: float, high: float, sign: str = "") -> str:
        return f"{self.figure(low, sign)} to {self.figure(high, sign)}"

    def estimate(self, mean: float, low: float, high: float) -> str:
        return self.value(mean) + (f" ({self.span(low, high)})" if low < high else "")

    def change(self, mean: float, low: float, high: float) -> str:
        if not math.isfinite(mean):
            return MISSING
        size = self.figure(mean, "+") + self.unit.step_symbol
        return f"{size} ({self.span(low, high, '+')})" if low < high else size


@dataclass(frozen=True)
class KpiFormats:
    """The measure of each KPI, in units that suit the `typical` KPIs. All figures of one duration share a unit."""

    typical: Mapping[str, float]
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES
    splits: Sequence[str] = ()

    def __getitem__(self, kpi: str) -> KpiFormat:
        for split in self.splits:
            of_all, found, value = kpi.partition(f"[{split}=")
            if found:
                return replace(self[of_all], label=f"{self[of_all].label}, {split} {value[:-1]}")
        if (of_any_day := kpi.removesuffix(WORST_DAY)) != kpi:
            return replace(self[of_any_day], label=f"{self[of_any_day].label} on the worst day")
        name, _, pool = kpi.removesuffix("]").partition("[")
        duration, _, statistic = name.partition("_")
        if duration in DURATIONS and statistic in ("", *STATISTICS):
            label = STATISTICS.get(statistic, "{}").format(DURATIONS[duration])
            return KpiFormat(label, time_unit(self.typical.get(f"{duration}_mean", 0)))
        if kpi in (stays := stay_kpis(self.target_stay_minutes)):
            return KpiFormat(f"share of stays within {_spoken_stay(stays[kpi])}", PERCENT)
        known = {
            "left_share": KpiFormat("share who leave unseen", PERCENT),
            "census": KpiFormat("mean number present", COUNT),
            "census_mean": KpiFormat("mean number present", COUNT),
            "census_peak": KpiFormat("most present in a day", COUNT),
            "los_busy_minus_quiet": KpiFormat(
                "stay on busy days less that on quiet ones", time_unit(self.typical.get("los_mean", 0))
            ),
            "arrivals": KpiFormat("arrivals", COUNT),
            "case_share": KpiFormat("share of cases", PERCENT),
            "within_12_hours_share": KpiFormat("share of stays within 12 hours", PERCENT),
            "seen_in_time_share": KpiFormat("share seen within their target", PERCENT),
            "boarding_hours_a_day": KpiFormat("boarding in a day", SUMMED_HOURS),
            "full_hours_a_day": KpiFormat(f"time a day with all {pool} full", SUMMED_HOURS),
            "cost_a_week": KpiFormat("cost a week", MONEY),
            "calls_a_week": KpiFormat(f"calls a week for {pool}", COUNT),
            "called_hours_a_week": KpiFormat(f"time a week of {pool} who are called", SUMMED_HOURS),
            "wait_mean": KpiFormat(f"mean wait for {pool}", time_unit(self.typical.get(kpi, 0))),
            "offered_load": KpiFormat(f"workload of {pool}, in staff", COUNT),
            "outcome_share": KpiFormat(f"expected share with {pool}", PERCENT),
            "utilisation": KpiFormat(f"utilisation of {pool}", PERCENT),
        }
        return known.get(name, KpiFormat(kpi, PERCENT if name.endswith("_share") else COUNT))


def _spoken_stay(minutes: float) -> str:
    for unit in (DAYS, HOURS):
        if minutes > unit.size and minutes % unit.size == 0:
            return f"{minutes / unit.size:g} {unit.name}"
    return f"{minutes:g} {MINUTES.name}"
