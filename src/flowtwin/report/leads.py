"""What to take to a meeting: the best remedy and the worst pressure, each in a sentence or two."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, change_sentence, is_clear, titled
from flowtwin.report.days import dated_sentences
from flowtwin.report.measures import DURATIONS
from flowtwin.scenarios.roles import ScenarioRole, changes_of, is_part_of, role_of
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

NO_HARM = (False, 0.0)  # not newly overloaded, and no change
ELLIPSIS = "\u2026"
MOST_NAME_LETTERS = 100
MOST_MENTION_LETTERS = 40
LEAST_WITHIN_TARGET = 0.05  # Where hardly any stay meets it, the target is not this process's own.


def by_role(study: Study) -> dict[ScenarioRole, list[ScenarioResult]]:
    """The scenarios that have each role. The best remedy comes first, and the worst pressure."""
    estimates = Estimates(study)
    roles = [(role_of(result.scenario, study.twin.roster), result) for result in study.scenarios[1:]]
    groups = {role: [result for own, result in roles if own is role] for role in ScenarioRole}
    return {
        role: sorted(results, key=lambda result: _harm(estimates, result), reverse=role is ScenarioRole.PRESSURE)
        for role, results in groups.items()
        if results
    }


def leading_lines(study: Study) -> list[str]:
    estimates = Estimates(study)
    baseline = estimates.baseline
    if len(study.scenarios) > 1:
        return [_lead(study, role, results) for role, results in by_role(study).items()]
    kpis = (estimates.main_kpis[0], *[WITHIN_TARGET] * _has_target(baseline))
    levels = (estimates.level_sentence(baseline, kpi) for kpi in kpis)
    return [" ".join((*levels, *["See its warning."] * bool(baseline.warnings)))]


def shortened(text: str, letters: int = MOST_NAME_LETTERS) -> str:
    """Cut within a word if need be, since some languages have no spaces."""
    whole_words = textwrap.shorten(text, letters, placeholder=ELLIPSIS)
    return text.strip()[: letters - 1] + ELLIPSIS if whole_words == ELLIPSIS else whole_words


def mentioned(result: ScenarioResult) -> str:
    """Briefly, and as the first page's table begins it."""
    return shortened(titled(result), MOST_MENTION_LETTERS)


def _harm(estimates: Estimates, result: ScenarioResult, against: ScenarioResult | None = None) -> tuple[bool, float]:
    against = against or estimates.baseline
    change = estimates.change(result, estimates.main_kpis[0], against).mean
    return result.overloaded and not against.overloaded, math.inf if math.isnan(change) else change


def _shared_pressure(study: Study, remedies: Sequence[ScenarioResult]) -> ScenarioResult:
    """The scenario that is the pressure of them all, if the study has one, and else the baseline."""
    pressures = by_role(study).get(ScenarioRole.PRESSURE, [])

    def pressure_of(remedy: ScenarioResult) -> ScenarioResult:
        parts = [each for each in pressures if is_part_of(each.scenario, remedy.scenario)]
        return max(parts, key=lambda each: len(changes_of(each.scenario)), default=study.scenarios[0])

    first, *others = map(pressure_of, remedies)
    return first if all(each is first for each in others) else study.scenarios[0]


def _lead(study: Study, role: ScenarioRole, results: Sequence[ScenarioResult]) -> str:
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    is_pressure = role is ScenarioRole.PRESSURE
    against = _shared_pressure(study, results) if role is ScenarioRole.BOTH else estimates.baseline

    def harm(result: ScenarioResult) -> tuple[bool, float]:
        return _harm(estimates, result, against)

    def is_notable(result: ScenarioResult) -> bool:
        """With one replication no change is clear, and the sentences say so."""
        if role is ScenarioRole.BOTH and against is estimates.baseline:
            return True  # The best may be the one that comes closest to today.
        is_sure = study.design.replications < 2 or result.overloaded or is_clear(estimates.change(result, kpi, against))
        return is_sure and (harm(result) > NO_HARM if is_pressure else harm(result) < NO_HARM)

    if len(results) == 1:
        return " ".join(_sentences(study, results[0], against))
    ranked = sorted(results, key=harm, reverse=is_pressure)
    first = next(filter(is_notable, ranked), None)
    counted = role.counted(len(results))
    if first is None:
        verb = "raises" if is_pressure else "cuts"
        beside = f', against "{mentioned(against)}"' * (against is not estimates.baseline)
        return f"None of the {counted} clearly {verb} the {estimates.measures[kpi].label}{beside}."
    word = "worst" if is_pressure else "best"
    ranking = f"of {counted} for the {DURATIONS[kpi.removesuffix('_mean')]}."
    said = " ".join(_sentences(study, first, against))
    if harm(first) != harm(ranked[0]):
        doubt = f'"{mentioned(ranked[0])}" may do more, but its interval is too wide to be sure.'
        return f"The {word} clear change {ranking} {said} {doubt}"
    besides = () if is_pressure else _best_for_the_stay(estimates, results, first, against)
    return " ".join((f"The {word} {ranking} {said}", *besides))


def _best_for_the_stay(
    estimates: Estimates, remedies: Sequence[ScenarioResult], named: ScenarioResult, against: ScenarioResult
) -> Iterator[str]:
    """Less boarding does little for the time to be seen, and often most for the stay."""
    changes = [(estimates.change(result, "los_mean", against), result) for result in remedies if not result.overloaded]
    cuts = [(change.mean, result) for change, result in changes if change.high < 0]
    change, best = min(cuts, key=lambda cut: cut[0], default=(0.0, named))
    if best is not named:
        yield f'"{mentioned(best)}" cuts the stay most, by {estimates.measures["los_mean"].spoken(-change)}.'


def _sentences(study: Study, result: ScenarioResult, against: ScenarioResult) -> Iterator[str]:
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    name = shortened(titled(result)).rstrip(".")
    if against is not estimates.baseline:
        name += f', against "{mentioned(against)}"'
    change = estimates.change(result, kpi, against)
    if result.overloaded:
        is_unsure = result.reach(kpi, against).fit > change.mean and not against.overloaded
        maybe = "may be overloaded, but the log leaves too much open to be sure"
        yield f"{name}: the department {maybe if is_unsure else 'is overloaded, and its queues grow without bound'}."
        return
    # A figure over the whole run is thinned by all the days on which nothing changes.
    if dated := " ".join(dated_sentences(study, result, against)):
        yield f"{name}: {dated[0].lower()}{dated[1:]}"
    else:
        said = change_sentence(estimates.measures[kpi], change, estimates.value(result, kpi).mean)
        yield f"{name}: {said[0].lower()}{said[1:]}"
        yield from _target_sentence(estimates, result, against)
    if result.warnings or against.overloaded:
        yield "See its warning."


def _target_sentence(estimates: Estimates, result: ScenarioResult, against: ScenarioResult) -> Iterator[str]:
    if not _has_target(estimates.baseline):
        return
    measure = estimates.measures[WITHIN_TARGET]
    before, after = (measure.value(estimates.value(each, WITHIN_TARGET).mean) for each in (against, result))
    if is_clear(estimates.change(result, WITHIN_TARGET, against)):
        yield f"The {measure.label} goes from {before} to {after}."
    else:
        yield f"The {measure.label}, {before}, does not clearly change."


def _has_target(baseline: ScenarioResult) -> bool:
    return baseline.profile.kpis[WITHIN_TARGET] > LEAST_WITHIN_TARGET
