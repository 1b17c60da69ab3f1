"""A study day by day: the build-up under a scenario's dates, and the recovery after them."""

from collections.abc import Iterator

from flowtwin.report.answers import Estimates, change_sentence, is_clear
from flowtwin.scenarios.calendar_days import format_dates, parse_dates
from flowtwin.studies.intervals import real_interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study

RECOVERED = 0.1  # of the change on a scenario's own dates
MOST_DATES_LETTERS = 50


def dated_sentences(study: Study, result: ScenarioResult, against: ScenarioResult) -> Iterator[str]:
    """The change on a scenario's own dates, if it has any, and how long it lasts."""
    dates = {day for _, table in result.scenario.tables if table.dates for day in parse_dates(table.dates)}
    days = [at for at, day in enumerate(study.dates) if day in dates]
    if not days:
        return
    estimates = Estimates(study)
    kpi = estimates.main_kpis[0]
    change = real_interval(*result.day_samples(kpi, days, against))
    said = change_sentence(estimates.measures[kpi], change, real_interval(*result.day_samples(kpi, days)).mean)
    spelled = format_dates([study.dates[at] for at in days])
    when = spelled if len(spelled) <= MOST_DATES_LETTERS else f"its {len(days)} dates"
    yield f"For those who come on {when}, {said[0].lower()}{said[1:]}"
    if not is_clear(change) or days[-1] + 1 == len(study.dates):
        return
    for day in range(days[-1] + 1, len(study.dates)):
        after = real_interval(*result.day_samples(kpi, [day], against))
        if after.mean / change.mean < RECOVERED:
            yield f"Less than a tenth of that is left from {study.dates[day]:%A %Y-%m-%d}."
            return
    yield f"More than a tenth of that is still there when the run ends, on {study.dates[-1]}."
