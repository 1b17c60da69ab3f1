"""A study day by day: the build-up under a scenario's dates, and the recovery after them."""

from collections.abc import Iterator

from flowtwin.report.answers import Estimates, change_sentence, is_clear, lead
from flowtwin.scenarios.calendar_days import format_dates, parse_dates
from flowtwin.studies.intervals import real_interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

RECOVERED = 0.1  # of the change on a scenario's own dates
MOST_LEADING = 6


def dated_sentences(study: Study, result: ScenarioResult) -> Iterator[str]:
    """A figure over the whole run is thinned by all the days on which nothing changes."""
    dates = {day for _, table in result.scenario.tables if table.dates for day in parse_dates(table.dates)}
    days = [at for at, day in enumerate(study.dates) if day in dates]
    if not days:
        return
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    change = real_interval(*result.day_samples(kpi, days, estimates.baseline))
    said = change_sentence(estimates.measures[kpi], change, real_interval(*result.day_samples(kpi, days)).mean)
    yield f"For those who come on {format_dates([study.dates[at] for at in days])}: {said[0].lower()}{said[1:]}"
    if not is_clear(change) or days[-1] + 1 == len(study.dates):
        return
    for day in range(days[-1] + 1, len(study.dates)):
        after = real_interval(*result.day_samples(kpi, [day], estimates.baseline))
        if after.mean / change.mean < RECOVERED:
            yield f"Less than a tenth of that is left from {study.dates[day]:%A %Y-%m-%d}."
            return
    yield f"More than a tenth of that is still there when the run ends, on {study.dates[-1]}."


def leading_lines(study: Study) -> list[str]:
    """What happens on a scenario's own dates comes first."""
    said = {result.scenario.name: " ".join(dated_sentences(study, result)) for result in study.scenarios}
    dated = [f"{name}: {sentences}" for name, sentences in said.items() if sentences]
    if not dated:
        return lead(study).split("\n")
    return [*dated[:MOST_LEADING], *(f"{over_the_run(study)} {line}" for line in lead(study).split("\n"))]


def over_the_run(study: Study) -> str:
    return f"Over all {len(study.dates)} days of the run:"
