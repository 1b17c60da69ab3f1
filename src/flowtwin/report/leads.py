"""What to take to a meeting: the best remedy and the worst pressure, each in a sentence or two."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, change_sentence, is_clear, titled
from flowtwin.report.days import dated_sentences
from flowtwin.scenarios.roles import ScenarioRole, role_of
from flowtwin.studies.money import without_remedy
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

NO_HARM = (False, 0.0)  # not newly overloaded, and no change
MOST_NAME_LETTERS = 100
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
    return textwrap.fill(" ".join(text.split()), letters, max_lines=1, placeholder="\u2026")


def _harm(estimates: Estimates, result: ScenarioResult, against: ScenarioResult | None = None) -> tuple[bool, float]:
    against = against or estimates.baseline
    change = estimates.change(result, estimates.main_kpis[0], against).mean
    return result.overloaded and not against.overloaded, math.inf if math.isnan(change) else change


def _lead(study: Study, role: ScenarioRole, results: Sequence[ScenarioResult]) -> str:
    """A remedy under pressure is set against that pressure alone, if the study has it."""
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    is_pressure = role is ScenarioRole.PRESSURE

    def against(result: ScenarioResult) -> ScenarioResult:
        return without_remedy(result, study.scenarios) if role is ScenarioRole.BOTH else estimates.baseline

    def harm(result: ScenarioResult) -> tuple[bool, float]:
        return _harm(estimates, result, against(result))

    def is_notable(result: ScenarioResult) -> bool:
        """With one replication no change is clear, and the sentences say so."""
        change = estimates.change(result, kpi, against(result))
        is_sure = study.design.replications < 2 or result.overloaded or is_clear(change)
        return is_sure and (
            role is ScenarioRole.BOTH or (harm(result) > NO_HARM if is_pressure else harm(result) < NO_HARM)
        )

    if len(results) == 1:
        return " ".join(_sentences(study, results[0], against(results[0])))
    ranked = sorted(results, key=harm, reverse=is_pressure)
    first = next(filter(is_notable, ranked), None)
    counted = role.counted(len(results))
    if first is None:
        verb = {ScenarioRole.REMEDY: "cuts", ScenarioRole.PRESSURE: "raises", ScenarioRole.BOTH: "changes"}[role]
        return f"None of the {counted} clearly {verb} the {estimates.measures[kpi].label}."
    word = "worst" if is_pressure else "best"
    said = " ".join(_sentences(study, first, against(first)))
    if harm(first) == harm(ranked[0]):
        return f"The {word} of {counted}. {said}"
    doubt = f'"{shortened(ranked[0].scenario.name, 30)}" may do more, but its interval is too wide to be sure.'
    return f"The {word} clear change of {counted}. {said} {doubt}"


def _sentences(study: Study, result: ScenarioResult, against: ScenarioResult) -> Iterator[str]:
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    name = shortened(titled(result)).rstrip(".")
    if against is not estimates.baseline:
        name += f', against "{shortened(against.scenario.name, 30)}"'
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
