"""Ranks policies by their measures, and says which differences are more than noise."""

from collections.abc import Iterator, Sequence

import pandas as pd

from flowtwin.studies.intervals import crossed_interval, interval
from flowtwin.studies.trial import PolicyScores

MEASURES = {
    "routing_log_loss": "routing log loss",
    "pinball_minutes": "pinball loss in minutes",
    "pinball_relative": "relative pinball loss",
    "calibration_error": "quantile calibration error",
    "route_distance": "distance between routes",
    "tpia_distance": "distance between times to be seen",
    "los_distance": "distance between stays",
}
NO_VOTE = ("pinball_minutes",)  # It would count the same errors twice.
QUICKER = 1.5  # times as fast. Less is within the noise of timing.
LEAST_LEAD = 0.01  # of a measure's scale. Less changes no decision.


def values(entries: Sequence[PolicyScores]) -> pd.DataFrame:
    """A row for each policy, and a column for each measure."""
    rows = {}
    for entry in entries:
        rows[entry.name] = {name: interval(table.ravel()).mean for name, table in entry.measures.items()}
    return pd.DataFrame(rows).T


def clear_leads(one: PolicyScores, other: PolicyScores) -> list[str]:
    """The measures with a vote on which `one` is ahead by more than noise, and by enough to matter."""
    clear = []
    for name, own in one.measures.items():
        if name in NO_VOTE:
            continue
        lead = crossed_interval(other.measures[name] - own)
        if lead.low > 0 and lead.mean > LEAST_LEAD * _scale(name, one):
            clear.append(name)
    return clear


def _scale(measure: str, entry: PolicyScores) -> float:
    """What a lead is a share of. With shared draws, even a lead of seconds can stand out from noise."""
    if measure in ("tpia_distance", "los_distance"):
        return entry.validation.observed.kpis[measure.replace("distance", "mean")]
    is_share = measure in ("calibration_error", "route_distance")
    return 1.0 if is_share else float(entry.measures[measure].mean())


def ranked(entries: Sequence[PolicyScores]) -> list[PolicyScores]:
    """Best first: by clear leads less clear lags against all others, and then by mean rank over the measures."""
    rank = values(entries).drop(columns=list(NO_VOTE), errors="ignore").rank().mean(axis=1)

    def place(one: PolicyScores) -> tuple[int, float]:
        margin = sum(_margin(one, other) for other in entries)
        return -margin, rank[one.name]

    return sorted(entries, key=place)


def advice(ranking: Sequence[PolicyScores]) -> Iterator[str]:
    """Name a winner only where it is clearly ahead of each other policy more often than it is clearly behind."""
    first, *others = ranking
    if level := [other.name for other in others if _margin(first, other) <= 0]:
        yield f"No clear winner: {first.name} ranks first, but it is not clearly better than {' or '.join(level)}."
    elif others:
        yield f"Choose {first.name}."
    for other in others:
        leads = {"ahead": clear_leads(first, other), "behind": clear_leads(other, first)}
        clear = [f"clearly {side} on {_titles(names)}" for side, names in leads.items() if names]
        found = (
            f"{first.name} is {'; it is '.join(clear)}"
            if clear
            else "no difference is both clear and large enough to matter"
        )
        quicker = first.fit_seconds / max(other.fit_seconds, 1.0)
        speed = ""
        if other.name in level and quicker > QUICKER:
            speed = f" {other.name} fits {quicker:.1f} times as fast."
        yield f"Against {other.name}, {found}.{speed}"


def _margin(one: PolicyScores, other: PolicyScores) -> int:
    return len(clear_leads(one, other)) - len(clear_leads(other, one))


def _titles(measures: Sequence[str]) -> str:
    *most, last = [MEASURES[name] for name in measures]
    return f"{', '.join(most)} and {last}" if most else last
