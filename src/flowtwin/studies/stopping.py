"""When a study has enough replications: once their noise is the smaller part of its main intervals."""

import math
from collections.abc import Iterator, Sequence

from flowtwin.studies.scenario_result import ScenarioResult

FIRST_REPLICATIONS = 8  # Fewer measure their own noise poorly.
MOST_UNASKED = 48  # so that nobody waits long for what they did not ask for
AT_A_TIME = 4  # replications, at least
JUDGED_KPIS = ("tpia_mean", "los_mean")
NEGLIGIBLE = 0.01  # of the baseline's figure. Less noise decides nothing, however small the error of the fit.


def enough_replications(results: Sequence[ScenarioResult]) -> int:
    """As many as there are, or else as many as should do. The baseline comes first."""
    done = len(results[0].kpis)
    excess = max(_noise_over_fit(results), default=0.0)
    if excess <= 1:
        return done
    # The noise of a few replications overstates that of more, so no round more than doubles them.
    needed = min(done * excess**2, 2 * done)
    return min(AT_A_TIME * math.ceil(needed / AT_A_TIME), MOST_UNASKED)


def _noise_over_fit(results: Sequence[ScenarioResult]) -> Iterator[float]:
    """For the baseline's figures and each scenario's changes. Those of an overloaded one are not worth refining."""
    baseline = results[0]
    for kpi in filter(baseline.kpis.__contains__, JUDGED_KPIS):
        negligible = NEGLIGIBLE * baseline.kpis[kpi].mean()
        for result in results:
            noise, fit = result.reach(kpi, None if result is baseline else baseline)
            if not result.overloaded and noise > negligible > 0:
                yield noise / max(negligible, fit)
