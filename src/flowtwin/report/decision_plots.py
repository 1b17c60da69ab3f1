"""The plots of sweeps, days, plans and forecasts. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.ticker import MaxNLocator

from flowtwin.clock import DAY, DAY_NAMES, HOUR, WEEK_HOURS
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import find_name
from flowtwin.report import canvas
from flowtwin.report.answers import Estimates, flagged
from flowtwin.report.canvas import BLUE, GREY, INK, PALE, SERIES_STYLES, VERMILION, literal, series_style
from flowtwin.report.measures import KpiFormat
from flowtwin.simulation.summary import COST
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.intervals import interval
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

DARK_SHADE = 0.45  # of the colour scale, above which only white text is legible
SWEPT = {"factor": "times the usual", "change": "more than today", "servers": "on duty", "waiting": "at least"}


def sweeps(study: Study) -> dict[str, list[ScenarioResult]]:
    found: dict[str, list[ScenarioResult]] = {}
    for result in study.scenarios:
        if result.scenario.sweep:
            found.setdefault(result.scenario.sweep.name, []).append(result)
    return found


def plot_sweep(study: Study, name: str, kpi: str = "los_mean", ax: Axes | None = None) -> Axes:
    """The response curve of a sweep over one list, or the heat map of one over two. Overload is marked."""
    results = sweeps(study).get(name, [])
    points = [result.scenario.sweep for result in results if result.scenario.sweep]
    if not points or len(points[0].axes) > 2 or kpi not in results[0].kpis:
        raise InputError(
            f'There is no sweep "{name}" of one or two lists with "{kpi}". There are {listing(sweeps(study))}.'
        )
    measure = Estimates(study).measures[kpi]
    intervals = [interval(result.kpis[kpi].to_numpy()) for result in results]
    table = pd.DataFrame(intervals) / measure.unit.size
    table["overloaded"] = [result.overloaded for result in results]
    first = points[0]
    coordinates = ["x", "y"][: len(first.axes)]
    table[coordinates] = np.array([point.values for point in points])
    draw = _curve if len(first.axes) == 1 else _heat_map
    ax = draw(canvas.axes(ax), table.sort_values("x"), measure)
    for option, axis, key in zip(("xlabel", "ylabel"), first.axes, first.keys, strict=False):
        label = literal(f"{axis} ({SWEPT[key]})")
        ax.set(**{option: label})
    canvas.entitle(ax, f"{name}: {measure.axis}")
    return ax


def _curve(ax: Axes, table: pd.DataFrame, measure: KpiFormat) -> Axes:
    steady = table.mask(table["overloaded"]).assign(x=table["x"])
    overloaded = table[table["overloaded"]]
    ax.fill_between(steady["x"], steady["low"], steady["high"], color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(steady["x"], steady["mean"], "o-", color=BLUE, markersize=4)
    for x in overloaded["x"]:  # These have no steady value, and theirs would flatten the curve.
        ax.axvline(x, color=VERMILION, linestyle=":")
        ax.text(
            x,
            0.98,
            "overloaded ",
            transform=ax.get_xaxis_transform(),
            rotation=90,
            ha="right",
            va="top",
            color=VERMILION,
        )
    ax.set_ylim(bottom=0)
    ax.grid(color=PALE)
    return ax


def _heat_map(ax: Axes, table: pd.DataFrame, measure: KpiFormat) -> Axes:
    values = table.pivot(index="y", columns="x", values="mean")
    overloaded = table.pivot(index="y", columns="x", values="overloaded")
    image = ax.imshow(values.mask(overloaded), cmap="cividis_r", origin="lower", aspect="auto")
    for (row, column), value in np.ndenumerate(values.to_numpy()):
        over = overloaded.iat[row, column]
        on_dark = np.asarray(image.norm(value)) > DARK_SHADE
        colour = "white" if on_dark else INK
        ax.text(
            column,
            row,
            "over-\nloaded" if over else measure.figure(value * measure.unit.size),
            ha="center",
            va="center",
            color=VERMILION if over else colour,
            fontsize="medium" if max(values.shape) <= 6 else "x-small",
        )
    ax.set_xticks(range(values.shape[1]), [f"{x:g}" for x in values.columns])
    ax.set_yticks(range(values.shape[0]), [f"{y:g}" for y in values.index])
    return ax


def plot_trade_off(proposal: Proposal, kpi: str | None = None, ax: Axes | None = None) -> Axes:
    """A KPI against hours, or the cost of several pools, for the best placings tried, today's roster and the target."""
    kpi = kpi or proposal.targets[0].kpi
    table = proposal.trade_off
    ax = canvas.axes(ax)
    measure = Estimates(proposal.study).measures[kpi]
    today = table[table["roster"] == "today"]
    tried = table[(table["roster"] != "today") & ~table["overloaded"]]
    spent, line, label = ("hours", "o-", "Hours a day") if len(proposal.pools) == 1 else (COST, "o", "Cost a week")
    marks = ax.plot(tried[spent], tried[kpi] / measure.unit.size, line, color=BLUE, markersize=4)
    marks += ax.plot(today[spent], today[kpi] / measure.unit.size, "s", color=INK)
    limits = [
        ax.axhline(t.limit / measure.unit.size, color=VERMILION, linestyle=":")
        for t in proposal.targets
        if t.kpi == kpi
    ]
    ax.set(xlabel=label, ylim=(0, None))
    ax.grid(color=PALE)
    canvas.entitle(ax, measure.axis)
    names = ["Best placing tried", "Today's roster"]
    if limits:
        marks.append(limits[0])
        names.append("Target")
    canvas.legend(ax, marks, names)
    return ax


def plot_cover(proposal: Proposal, ax: Axes | None = None, pool: str | None = None) -> Axes:
    """Those on duty in a pool, by default the first: today and as proposed, over a mean day or the planned week."""
    pool = find_name(pool or proposal.pools[0], proposal.pools, "planned pool", "plot_cover")
    ax = canvas.axes(ax)
    marks = []
    for position, roster in enumerate(filter(None, (proposal.study.twin.roster, proposal.whole))):
        style = series_style(position)
        week = next(each.week for each in roster.pools if each.name == pool)
        shown = week if proposal.weekly else week.reshape(7, DAY).mean(axis=0)
        marks += ax.plot(np.arange(len(shown)) / HOUR, shown, color=style.colour, linestyle=style.dashes)
    if proposal.weekly:
        ax.set_xticks(range(0, WEEK_HOURS, 24), [day[:3] for day in DAY_NAMES], ha="left")
    else:
        canvas.mark_hours(ax)
    ax.set(xlim=(0, len(shown) / HOUR), ylim=(0, None))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.entitle(ax, f"On duty: {pool}")
    canvas.legend(ax, marks, ["Today", "Proposed"])
    return ax


def plot_by_day(
    study: Study, kpi: str = "los_mean", results: Sequence[ScenarioResult] = (), ax: Axes | None = None
) -> Axes:
    """A KPI on each day of a study with dates, with its 95% interval, for the `results` or else the first few."""
    if kpi not in study.scenarios[0].by_day:
        raise InputError(f'This study has no "{kpi}" by day. It has {listing(study.scenarios[0].by_day)}.')
    results = results or study.scenarios[: len(SERIES_STYLES)]
    measure = Estimates(study).measures[kpi]
    ax = canvas.axes(ax)
    marks = []
    for position, result in enumerate(results):
        own = study.by_day[(study.by_day["scenario"] == result.scenario.name) & (study.by_day["kpi"] == kpi)]
        mean, low, high = own[["value", "value_low", "value_high"]].to_numpy().T / measure.unit.size
        style = series_style(position)
        dates = pd.to_datetime(own["date"])
        ax.fill_between(dates, low, high, color=style.colour, alpha=0.14, linewidth=0)
        marks += ax.plot(dates, mean, color=style.colour, linestyle=style.dashes)
    labelled = study.dates[:: 1 + len(study.dates) // 7 if len(study.dates) < 21 else 7 * (1 + len(study.dates) // 43)]
    ax.set_xticks(pd.to_datetime(labelled), [f"{day:%a}\n{day.day} {day:%b}" for day in labelled])
    ax.set_ylim(bottom=0)
    ax.grid(color=PALE)
    canvas.entitle(ax, measure.axis)
    canvas.legend(ax, marks, list(map(flagged, results)))
    return ax


def plot_forecast(forecast: Forecast, measure: str = "census", ax: Axes | None = None) -> Axes:
    """A fan chart of the `census` or of `tpia_mean`, with the 80% band of each of the first few scenarios."""
    if measure not in ("census", "tpia_mean"):
        raise InputError(f'A forecast has "census" and "tpia_mean" to plot, and no "{measure}".')
    table = forecast.table if measure == "census" else forecast.waits
    ax = canvas.axes(ax)
    marks = []
    names: Sequence[str] = [scenario.name for scenario in forecast.scenarios[: len(SERIES_STYLES) - 1]]
    for position, name in enumerate(names, start=1):
        own = table[table["scenario"] == name]
        style = series_style(position)
        times = own["time"].dt.tz_localize(None)
        ax.fill_between(
            times, own[f"{measure}_low"], own[f"{measure}_high"], color=style.colour, alpha=0.16, linewidth=0
        )
        marks += ax.plot(
            times, own[measure], color=style.colour, linestyle=style.dashes, marker=style.marker, markersize=2.5
        )
    if measure == "census":
        marks = [*ax.plot(forecast.past, color=INK), *marks]
        names = ["So far", *names]
        ax.axvline(forecast.at.tz_localize(None), color=GREY, linewidth=1)
    ax.xaxis.set_major_formatter(DateFormatter("%a\n%H:%M"))
    ax.set_ylim(bottom=0)
    ax.grid(axis="y", color=PALE)
    canvas.entitle(
        ax, "Number present" if measure == "census" else "Mean time to be seen (minutes), by hour of arrival"
    )
    canvas.legend(ax, marks, names)
    return ax
