import numpy as np
import pandas as pd
import pytest

import flowtwin
from flowtwin.report.routes import END, START, route_counts
from flowtwin.simulation.profile import average, profile


def run_of(*routes):
    rows = [
        (f"V{case}", activity, pd.Timestamp("2025-03-03 08:00") + pd.Timedelta(minutes=60 * case + step))
        for case, route in enumerate(routes)
        for step, activity in enumerate(route)
    ]
    log = flowtwin.read_log(pd.DataFrame(rows, columns=["case_id", "activity", "timestamp"]))
    return profile(log, np.ones(len(routes), dtype=bool), (log.arrival[0], log.arrival[-1]), (), 240)


@pytest.mark.parametrize("second", [("AD", "AD"), ("ACD", "AD"), ("ABD", "ACD")], ids=["fewer", "other", "more"])
def test_runs_that_differ_in_a_rare_activity_average_to_the_routes_of_all_their_cases(second):
    first = ("ABD", "AD")
    mean = route_counts(average([run_of(*first), run_of(*second)]))
    assert mean == pytest.approx(route_counts(run_of(*first, *second)))
    assert mean[START, "A"] == mean["D", END] == 1
