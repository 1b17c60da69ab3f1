"""The plots of sweeps, roster searches and forecasts. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.ticker import MaxNLocator

from flowtwin.clock import DAY, HOUR
from flowtwin.errors import InputError, listing
from flowtwin.report import canvas
from flowtwin.report.answers import Figures
from flowtwin.report.canvas import BLUE, GREY, INK, LOOKS, PALE, VERMILION, literal, look
from flowtwin.report.measures import Measure
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.intervals import interval
from flowtwin.studies.roster_proposal import Proposal
from flowtwin.studies.study import ScenarioResult, Study

SWEPT = {"factor": "times the usual", "change": "more than today", "servers": "on duty"}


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
    measure = Figures(study).measures[kpi]
    table = pd.DataFrame([interval(result.kpis[kpi].to_numpy()) for result in results]) / measure.unit.size
    table = table.assign(
        overloaded=[r.overloaded for r in results],
        **dict(zip("xy", np.array([p.values for p in points]).T, strict=False)),
    )
    ax = (_curve if len(points[0].axes) == 1 else _heat_map)(canvas.axes(ax), table.sort_values("x"), measure)
    labels = (literal(f"{axis} ({SWEPT[key]})") for axis, key in zip(points[0].axes, points[0].keys, strict=True))
    ax.set(**dict(zip(("xlabel", "ylabel"), labels, strict=False)))
    canvas.entitle(ax, f"{name}: {measure.axis}")
    return ax


def _curve(ax: Axes, table: pd.DataFrame, measure: Measure) -> Axes:
    steady = table.mask(table["overloaded"]).assign(x=table["x"])
    tipped = table[table["overloaded"]]
    ax.fill_between(steady["x"], steady["low"], steady["high"], color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(steady["x"], steady["mean"], "o-", color=BLUE, markersize=4)
    for x in tipped["x"]:  # These have no steady value, and theirs would flatten the curve.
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


def _heat_map(ax: Axes, table: pd.DataFrame, measure: Measure) -> Axes:
    values, tipped = (table.pivot(index="y", columns="x", values=column) for column in ("mean", "overloaded"))
    image = ax.imshow(values.mask(tipped), cmap="cividis_r", origin="lower", aspect="auto")
    for (row, column), value in np.ndenumerate(values.to_numpy()):
        over = tipped.iat[row, column]
        colour = VERMILION if over else "white" if np.asarray(image.norm(value)) > 0.45 else INK
        ax.text(
            column,
            row,
            "over-\nloaded" if over else measure.figure(value * measure.unit.size),
            ha="center",
            va="center",
            color=colour,
            fontsize="medium" if max(values.shape) <= 6 else "x-small",
        )
    ax.set_xticks(range(values.shape[1]), [f"{x:g}" for x in values.columns])
    ax.set_yticks(range(values.shape[0]), [f"{y:g}" for y in values.index])
    return ax


def plot_trade_off(proposal: Proposal, kpi: str | None = None, ax: Axes | None = None) -> Axes:
    """A KPI against staff hours for the best placings that were tried, beside today's roster and the target."""
    kpi = kpi or proposal.targets[0].kpi
    table = proposal.trade_off
    ax = canvas.axes(ax)
    measure = Figures(proposal.study).measures[kpi]
    today = table[table["roster"] == "today"]
    tried = table[(table["roster"] != "today") & ~table["overloaded"]]
    marks = ax.plot(tried["hours"], tried[kpi] / measure.unit.size, "o-", color=BLUE, markersize=4)
    marks += ax.plot(today["hours"], today[kpi] / measure.unit.size, "s", color=INK)
    limits = [
        ax.axhline(t.limit / measure.unit.size, color=VERMILION, linestyle=":")
        for t in proposal.targets
        if t.kpi == kpi
    ]
    ax.set(xlabel="Staff hours a day", ylim=(0, None))
    ax.grid(color=PALE)
    canvas.entitle(ax, measure.axis)
    canvas.legend(ax, [*marks, *limits[:1]], ["Best placing tried", "Today", "Target"][: 2 + bool(limits)])
    return ax


def plot_cover(proposal: Proposal, ax: Axes | None = None) -> Axes:
    """The staff on duty around the clock, today (on an average day) and as proposed."""
    twin = proposal.study.twin
    ax = canvas.axes(ax)
    marks = []
    for position, result in enumerate(proposal.study.scenarios):
        roster = twin.conditions(result.scenario).roster
        style = look(position)
        assert roster
        day = next(pool.week for pool in roster.pools if pool.name == proposal.pool).reshape(7, DAY).mean(axis=0)
        marks += ax.plot(np.arange(DAY) / HOUR, day, color=style.colour, linestyle=style.dashes)
    ax.set_xticks(range(0, 25, 4), [f"{hour:02}:00" for hour in range(0, 25, 4)])
    ax.set(xlim=(0, 24), ylim=(0, None), xlabel="Hour of the day")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.entitle(ax, f"On duty: {proposal.pool}")
    canvas.legend(ax, marks, ["Today", "Proposed"])
    return ax


def plot_forecast(forecast: Forecast, measure: str = "census", ax: Axes | None = None) -> Axes:
    """A fan chart of the `census` or of `tpia_mean`, with the 80% band of each of the first few scenarios."""
    if measure not in ("census", "tpia_mean"):
        raise InputError(f'A forecast has "census" and "tpia_mean" to plot, and no "{measure}".')
    table = forecast.table if measure == "census" else forecast.waits
    ax = canvas.axes(ax)
    marks = []
    names: Sequence[str] = [scenario.name for scenario in forecast.scenarios[: len(LOOKS) - 1]]
    for position, name in enumerate(names, start=1):
        own = table[table["scenario"] == name]
        style = look(position)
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
