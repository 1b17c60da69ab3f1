"""The plots of an explanation. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
from matplotlib.axes import Axes

from flowtwin.report import canvas
from flowtwin.report.canvas import BLUE, GREY, PALE, SIZE_INCHES, VERMILION, literal, series_style
from flowtwin.report.explanation_tables import stay_format
from flowtwin.report.plots import HOUR_MIDDLES
from flowtwin.simulation.stay_minutes import WAITING, WORKING
from flowtwin.studies.explanation import Explanation

MOST_BARS = 10


def plot_minutes(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """The waiting and the work of each step in the mean stay. Of many steps, the briefest share a bar."""
    stay = stay_format(explanation)
    minutes = explanation.minutes.set_index("step") / stay.unit.size
    minutes = minutes[minutes.sum(axis=1) > 0]
    if len(minutes) > MOST_BARS:
        is_long = minutes.sum(axis=1).rank(ascending=False, method="first") < MOST_BARS
        others = minutes[~is_long]
        minutes = minutes[is_long].copy()
        minutes.loc[f"{len(others)} other steps"] = others.sum()
    ax = canvas.axes(ax)
    rows = np.arange(len(minutes))
    waiting = ax.barh(rows, minutes[WAITING], color=VERMILION, hatch="////", edgecolor="white", linewidth=0)
    working = ax.barh(rows, minutes[WORKING], left=minutes[WAITING], color=BLUE)
    totals = [stay.figure(total * stay.unit.size) for total in minutes.sum(axis=1)]
    ax.bar_label(working, totals, padding=3, fontsize="small")
    ax.set_yticks(rows, [literal(step, 24, 1) for step in minutes.index])
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.12 * minutes.sum(axis=1).max() if len(rows) else 1))
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel(f"{stay.unit.name.capitalize()} of the mean stay")
    canvas.entitle(ax, "Where the stay goes")
    is_split = explanation.study.twin.roster is not None
    canvas.legend(ax, [waiting[0], working[0]], ["Waiting", "Work" if is_split else "Work, or waiting"])
    return ax


def plot_limits(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """What each pool's queue adds to the stay of those who come in each hour. A filled mark is that hour's limit."""
    stay = stay_format(explanation)
    pools = [each.pool for each in explanation.ranked_pools()][: len(canvas.SERIES_STYLES)]
    by_hour = [{each.pool: each.change for each in explanation.ranked_pools(hour)} for hour in range(24)]
    limits = explanation.by_hour["limit"].to_numpy()
    ax = canvas.axes(ax, SIZE_INCHES)
    ax.axhline(0, color=GREY, linewidth=0.8)
    lines = []
    for position, pool in enumerate(pools):
        style = series_style(position)
        added = np.array([-changes[pool].mean for changes in by_hour]) / stay.unit.size
        lines += ax.plot(HOUR_MIDDLES, added, color=style.colour, linestyle=style.dashes)
        ax.plot(HOUR_MIDDLES[limits == pool], added[limits == pool], style.marker, color=style.colour, markersize=4)
    canvas.mark_hours(ax)
    ax.set(xlim=(0, 24), xlabel="Hour of arrival (a mark is its limit)")
    ax.grid(axis="y", color=PALE)
    whose = f'the queue for "{pools[0]}"' if len(pools) == 1 else "each queue"
    canvas.entitle(ax, f"What {whose} adds to a stay ({stay.unit.name})")
    canvas.legend(ax, lines, pools)
    return ax
