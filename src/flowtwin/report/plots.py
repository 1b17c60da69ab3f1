"""The plots. Each draws on `ax`, or on a new figure, and returns the axes."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from flowtwin.errors import InputError, listing
from flowtwin.report import canvas
from flowtwin.report.answers import Estimates, flagged, is_clear
from flowtwin.report.canvas import BLUE, GREY, INK, PALE, SIZE_INCHES, VERMILION, literal, series_style
from flowtwin.report.measures import KpiFormats
from flowtwin.simulation.profile import BY_CLASS, LEVELS, Profile
from flowtwin.simulation.small_groups import with_pooled_classes
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study
from flowtwin.twin.validation import Validation

Compared: TypeAlias = Study | Validation | Mapping[str, Profile]
LONG_TAIL = 15  # the 99th percentile over the median, above which only a logarithmic axis shows both
MOST_WEEK_LABELS = 5
HOUR_MIDDLES = np.arange(24) + 0.5


def profiles_of(compared: Compared) -> dict[str, Profile]:
    """A study's scenarios, or the two sides of a validation, by the names that a legend gives them."""
    if isinstance(compared, Study):
        return {flagged(result): shown_profile(compared, result) for result in compared.scenarios}
    if isinstance(compared, Validation):
        return {"Observed": compared.observed, "Twin": compared.simulated}
    return dict(compared)


def shown_profile(study: Study, result: ScenarioResult) -> Profile:
    """A scenario's profile, with the classes pooled that were small in the twin's own log or in the replayed period."""
    judge = study.scenarios[0].profile
    exploded = np.isnan(judge.kpis["los_mean"])
    real_cases = (study.happened or study.twin.record).cases
    return result.profile if exploded else with_pooled_classes(result.profile, judge, real_cases)


def plot_effects(study: Study, kpi: str = "los_mean", ax: Axes | None = None) -> Axes:
    """Each scenario's change in a KPI, with its 95% interval. A hollow mark is no clear change."""
    estimates = Estimates(study)
    results = study.scenarios[1:]
    _check(kpi, list(estimates.baseline.kpis), "KPI")
    measure = estimates.measures[kpi]
    names = [_name(result) for result in results]
    text_lines = sum(max(name.count("\n") + 1.4, 2) for name in names)
    ax = canvas.axes(ax, (SIZE_INCHES[0], 1.1 + 0.16 * text_lines))
    ax.axvline(0, color=GREY, linewidth=1)
    for row, result in enumerate(results):
        change = estimates.change(result, kpi)
        colour = VERMILION if result.warnings else BLUE
        mean, low, high = np.array(change) / measure.unit.size
        ax.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        fill = colour if is_clear(change) else "white"
        ax.plot(mean, row, "o", color=colour, markerfacecolor=fill, markersize=5.5)
        if np.isnan(mean):
            ax.text(0, row, " no figure", color=GREY, va="center")
    ax.set_yticks(range(len(results)), names)
    ax.set_ylim(max(len(results), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.grid(color=PALE)
    ax.set_xlabel(f"Change ({measure.unit.step.strip() or 'number'})")
    canvas.entitle(ax, measure.title, 34)
    return ax


def _name(result: ScenarioResult) -> str:
    """A long name is cut short, and its warning never is."""
    flag = flagged(result).removeprefix(result.scenario.name).strip()
    return f"{literal(result.scenario.name, 24)}\n{flag}".strip()


def plot_distribution(compared: Compared, duration: str = "los", ax: Axes | None = None) -> Axes:
    """The share of cases whose `tpia` or `los` is within each time."""
    profiles = profiles_of(compared)
    first = next(iter(profiles.values()))
    measures = KpiFormats(first.kpis)
    _check(duration, list(first.quantiles), "duration")
    measure = measures[duration]
    ax = _axes(ax, profiles)
    lines = []
    for position, profile in enumerate(profiles.values()):
        style = series_style(position)
        times = profile.quantiles[duration] / measure.unit.size
        lines += ax.plot(times, LEVELS, color=style.colour, linestyle=style.dashes, linewidth=1.8)
    quantiles = first.quantiles[duration] / measure.unit.size
    shortest, median, longest = np.interp([0.05, 0.5, 0.99], LEVELS, quantiles)
    if longest > LONG_TAIL * median > 0:
        ax.set_xscale("log")
        ax.set_xlim(left=max(shortest / 2, median / 1000))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set_xlim(left=0)
    ax.set(xlabel=measure.axis, ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(color=PALE)
    canvas.entitle(ax, f"{measure.title}: share of cases within it")
    canvas.legend(ax, lines, list(profiles))
    return ax


def plot_by_hour(compared: Compared, measure: str = "census", ax: Axes | None = None) -> Axes:
    """A measure of `Study.by_hour` around the clock: `census`, `los_mean`, `wait_mean[POOL]` and so on."""
    profiles = profiles_of(compared)
    first = next(iter(profiles.values()))
    measures = KpiFormats(first.kpis)
    _check(measure, list(first.by_hour), "hourly measure")
    shown = measures[measure]
    ax = _axes(ax, profiles)
    lines = []
    for position, profile in enumerate(profiles.values()):
        style = series_style(position)
        values = profile.by_hour[measure] / shown.unit.size
        # The marks keep an hour visible when its neighbours have no value.
        lines += ax.plot(
            HOUR_MIDDLES, values, color=style.colour, linestyle=style.dashes, marker=style.marker, markersize=2.2
        )
    canvas.mark_hours(ax)
    ax.set(xlim=(0, 24), xlabel="Hour of arrival" if measure in ("tpia_mean", "los_mean") else "Hour of the day")
    return _finished(ax, shown.axis, lines, list(profiles))


def plot_by_class(compared: Compared, attribute: str, kpi: str = "los_mean", ax: Axes | None = None) -> Axes:
    """`tpia_mean`, `los_mean` or `left_share` for each value of an attribute."""
    profiles = profiles_of(compared)
    first = next(iter(profiles.values()))
    measures = KpiFormats(first.kpis)
    _check(attribute, list(first.classes), "attribute")
    _check(kpi, BY_CLASS[1:], "KPI by attribute")
    values = first.classes[attribute]
    ax = _axes(ax, profiles)
    marks = []
    for position, profile in enumerate(profiles.values()):
        style = series_style(position)
        from_middle = position - (len(profiles) - 1) / 2
        aside = from_middle * 0.6 / max(len(profiles), 3)
        of_classes = profile.by_class[attribute][: len(values), BY_CLASS.index(kpi)]
        heights = of_classes / measures[kpi].unit.size
        places = np.arange(len(values)) + aside
        ax.vlines(places, 0, heights, color=style.colour, linewidth=1)
        marks += ax.plot(places, heights, style.marker, color=style.colour, markersize=5)
    label_width = max(56 // max(len(values), 1), 5)
    ax.set_xticks(range(len(values)), [literal(value, label_width) for value in values])
    ax.set(xlim=(-0.5, len(values) - 0.5), xlabel=literal(attribute))
    return _finished(ax, measures[kpi].axis, marks, list(profiles))


def plot_drift(validation: Validation, kpi: str = "los_mean", ax: Axes | None = None) -> Axes:
    """`tpia_mean` or `los_mean` week by week: observed, and the twin's mean with the range of its runs."""
    if validation.drift is None:
        raise InputError("A twin does not keep its validation week by week. Call `flowtwin.validate` for that.")
    table = validation.drift.table
    measure = KpiFormats(validation.observed.kpis)[kpi]
    _check(kpi, list(table["kpi"].unique()), "weekly KPI")
    weeks = table[table["kpi"] == kpi]
    ax = canvas.axes(ax)
    week_starts = pd.to_datetime(weeks["week"])
    days = (week_starts - week_starts.iloc[0]).dt.days.to_numpy()
    scaled = weeks[["observed", "simulated", "simulated_low", "simulated_high"]] / measure.unit.size
    ax.vlines(days, scaled["simulated_low"], scaled["simulated_high"], color=BLUE, alpha=0.25, linewidth=6)
    lines = ax.plot(days, scaled["observed"], "o-", color=INK, markersize=4)
    lines += ax.plot(days, scaled["simulated"], "s", linestyle=series_style(1).dashes, color=BLUE, markersize=4)
    every = math.ceil(len(days) / MOST_WEEK_LABELS)
    ax.set_xticks(days[::every], weeks["week"].iloc[::every], fontsize="small")
    ax.set(xlim=(-3.5, days[-1] + 3.5), xlabel="Week of arrival")
    return _finished(ax, measure.axis, lines, ["Observed", "Twin, and range of runs"])


def _axes(ax: Axes | None, profiles: Mapping[str, Profile]) -> Axes:
    """With room for the legend."""
    width, height = SIZE_INCHES
    more_rows = (len(profiles) - 1) // 2
    return canvas.axes(ax, (width, height + 0.2 * more_rows))


def _finished(ax: Axes, title: str, handles: Sequence[Artist], names: Sequence[str]) -> Axes:
    """From zero, so that a small difference looks small."""
    highest = ax.dataLim.y1
    ax.set_ylim(0, 1.06 * highest if 0 < highest < np.inf else 1)
    ax.grid(axis="y", color=PALE)
    canvas.entitle(ax, title)
    canvas.legend(ax, handles, names)
    return ax


def _check(name: str, known: Sequence[str], what: str) -> None:
    if name not in known:
        raise InputError(f'There is no {what} "{name}" to plot. These results have {listing(known)}.')
