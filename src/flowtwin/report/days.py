"""A study day by day: the build-up under a scenario's dates, and the recovery after them."""

from collections.abc import Iterator

from flowtwin.report.answers import Estimates, change_sentence, is_clear, lead
from flowtwin.scenarios.calendar_days import format_dates, parse_dates
from flowtwin.studies.intervals import real_interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

RECOVERED = 0.1  # of the change on a scenario's own dates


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
    """With one scenario that has dates, what happens on them comes first."""
    dated = " ".join(dated_sentences(study, study.scenarios[-1])) if len(study.scenarios) == 2 else ""
    return [dated, f"Over the whole run. {lead(study)}"] if dated else lead(study).split("\n")
