"""The whole answer of a study, in no more than fits one sheet of A4."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from rich.cells import cell_len

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, flagged, precision, titled, warnings_of
from flowtwin.report.board_tables import span_of
from flowtwin.report.leads import by_role, leading_lines, mentioned, shortened
from flowtwin.report.measures import MISSING, capitalised
from flowtwin.report.result_tables import Table
from flowtwin.simulation.summary import COST
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study
from flowtwin.twin.verdict import Verdict, verdict

# Of a printed sheet, which a browser test measures: the lines that the title, the verdict and the small print leave.
LINES_TO_FILL = 45
LETTERS_A_LINE = {"banner": 92, "name": 40}
MOST_CAUTIONS = 2
MOST_CAUTION_LETTERS = 310
HEADLINE_KPIS = ("tpia_mean", "los_mean", WITHIN_TARGET, "left_share")


@dataclass(frozen=True)
class Headline:
    """A study in words: its `lines`, a `table` of every scenario, the `cautions`, and the `verdict` on its twin.

    The lines are about the `measure`, which each scenario also has `by_hour` of arrival, where anyone came.
    """

    lines: list[str]
    table: Table
    cautions: list[str]
    verdict: Verdict
    measure: str
    by_hour: list[tuple[str, list[tuple[int, float]]]]


def headline(study: Study) -> Headline:
    """What the first page of the study's report says, with no scenario or caution left out."""
    table = changes_table(study, flagged)
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    measure = estimates.measures[kpi]
    by_hour = []
    for result in study.scenarios:
        values = enumerate((result.profile.by_hour[kpi] / measure.unit.size).tolist())
        by_hour.append((result.scenario.name, [(hour, value) for hour, value in values if math.isfinite(value)]))
    judged = verdict(study.twin.validation)
    return Headline(leading_lines(study), table, cautions(study), judged, measure.axis, by_hour)


def question(study: Study) -> str:
    opening = "What would have happened" if study.happened else "What if"
    if len(study.scenarios) < 3:
        return f"{opening}: {shortened(titled(study.scenarios[1])) if study.scenarios[1:] else 'nothing changes'}"
    return f"{opening}: {', '.join(role.counted(len(results)) for role, results in by_role(study).items())}"


def cautions(study: Study, name: Callable[[ScenarioResult], str] = lambda result: result.scenario.name) -> list[str]:
    """Each warning once, after the scenarios that have it, and then what the scenarios assume."""
    named: dict[str, list[str]] = {}
    for result in study.scenarios:
        for warning in warnings_of(study, result):
            named.setdefault(warning, []).append(name(result))
    return [*(f"{shortened(', '.join(names), 60)}: {warning}" for warning, names in named.items()), *study.assumptions]


def first_cautions(study: Study) -> list[str]:
    every = cautions(study, mentioned)
    shown = [shortened(caution, MOST_CAUTION_LETTERS) for caution in every[:MOST_CAUTIONS]]
    if len(every) > MOST_CAUTIONS:
        shown[-1] += f" The appendix has {len(every) - MOST_CAUTIONS} more."
    return shown


def first_table(study: Study) -> Table:
    """With as many scenarios as the sheet has room for, taken from the top of each role in turn."""

    def in_own_words(result: ScenarioResult) -> str:
        return shortened(titled(result)) + flagged(result).removeprefix(result.scenario.name)

    groups = by_role(study)
    banners = (*leading_lines(study), *first_cautions(study))
    room = LINES_TO_FILL - sum(_lines(text, "banner") + 1 for text in banners) - 2 * len(groups)
    by_turns = list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))
    filled = np.cumsum([max(_lines(in_own_words(result), "name"), 2) + 0.4 for result in by_turns])
    return changes_table(study, in_own_words, by_turns[max(int((filled <= room).sum()), len(groups)) :])


def _lines(text: str, kind: str) -> int:
    return math.ceil(cell_len(text) / LETTERS_A_LINE[kind])


def changes_table(
    study: Study, name: Callable[[ScenarioResult], str] = flagged, left_out: Sequence[ScenarioResult] = ()
) -> Table:
    """Each scenario against the baseline, with remedies apart from pressures."""
    estimates = Estimates(study)
    baseline = estimates.baseline
    kpis = [kpi for kpi in HEADLINE_KPIS if kpi in estimates.kpis or kpi == WITHIN_TARGET]
    groups = by_role(study)
    hidden = {result.scenario.name for result in left_out}

    rows = [*_happened(study, kpis), (flagged(baseline), *_cells(study, baseline, kpis))]
    headings = {}
    for role, results in groups.items():
        headings[len(rows)] = capitalised(role.value[1])
        rows += [
            (name(result), *_cells(study, result, kpis)) for result in results if result.scenario.name not in hidden
        ]
    header = ["Scenario", *(estimates.measures[kpi].title for kpi in kpis)]
    if study.scorecard.is_priced:
        header.append(f"Roster cost {span_of(study)[1]}")
    caption = " ".join(_caption(study, len(left_out)))
    return Table(header, rows, caption, headings=headings)


def _happened(study: Study, kpis: Sequence[str]) -> Iterator[tuple[str, ...]]:
    if study.happened:
        measures = Estimates(study).measures
        real = (measures[kpi].value(study.happened.kpis.get(kpi, np.nan)) for kpi in kpis)
        yield "what happened", *real, *[MISSING] * study.scorecard.is_priced


def _cells(study: Study, result: ScenarioResult, kpis: Sequence[str]) -> Iterator[str]:
    estimates = Estimates(study)
    is_baseline = result is estimates.baseline
    yield from (
        estimates.value_cell(result, kpi) if is_baseline else estimates.change_cell(result, kpi) for kpi in kpis
    )
    if study.scorecard.is_priced:
        weeks, _ = span_of(study)
        money = estimates.measures[COST]
        cost = estimates.value(result, COST) if is_baseline else estimates.change(result, COST)
        yield (money.estimate if is_baseline else money.change)(*weeks * np.array(cost))


def _caption(study: Study, left_out: int) -> Iterator[str]:
    what = "The baseline's values" + ", and each scenario's change from them" * (len(study.scenarios) > 1)
    over = f", over all {len(study.dates)} days of the run" * bool(study.dates and not study.happened)
    yield f"{what}{over}, {precision(study)}."
    if left_out:
        yield f"The appendix has {left_out} more."
    if study.scorecard.is_priced:
        yield "Any cost beyond the roster's staff and beds is left out."
    elif study.twin.roster:
        yield 'No cost is known: give the roster a column "cost".'
