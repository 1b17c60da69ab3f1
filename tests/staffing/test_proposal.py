from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import HOUR
from flowtwin.demo.department import ACTIVITIES, Department
from flowtwin.errors import InputError
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.proposal import propose_roster
from flowtwin.staffing.roster_file import read_roster


@pytest.fixture(scope="module")
def log():
    frame = Department().simulate(days=42, seed=1).sort_values("case_id", kind="stable", ignore_index=True)
    start, done = ((frame[name] - pd.Timestamp(0)) / pd.Timedelta(minutes=1) for name in ("start", "timestamp"))
    case, ids = pd.factorize(frame["case_id"])
    events = frame[["activity", "resource"]].astype("category").assign(case=case, start=start, done=done)
    cases = pd.DataFrame({"id": ids, "arrival": done.groupby(case).min(), "began": True, "finished": True})
    return EventLog(events, cases, cases[[]])


def changed(log, **columns):
    return replace(log, events=log.events.assign(**columns))


def weeks(frame):
    return {frozenset(pool.activities): pool.week for pool in read_roster(frame, ACTIVITIES).pools}


@pytest.mark.parametrize("has_starts", [True, False])
def test_the_proposal_is_close_to_the_roster_that_was_worked(log, has_starts):
    proposed = weeks(propose_roster(log if has_starts else changed(log, start=np.nan)))
    true = weeks(Department().roster())
    assert proposed.keys() == true.keys()
    for pool, week in true.items():
        assert np.mean(proposed[pool] == week) > 0.85
        assert proposed[pool].sum() == pytest.approx(week.sum(), rel=0.1)


def test_helping_out_now_and_then_does_not_join_two_pools(log):
    helped = (log.events["activity"] == "Triage") & (log.case % 20 == 0)
    frame = propose_roster(changed(log, resource=log.events["resource"].mask(helped, "physicians 1")))
    assert weeks(frame).keys() == weeks(Department().roster()).keys()


def test_a_name_on_the_arrival_does_not_put_it_in_a_pool(log):
    clerk = log.events["resource"].mask(log.events["activity"] == "Arrival", "triage nurses 1")
    assert not propose_roster(changed(log, resource=clerk))["activities"].str.contains("Arrival").any()


def test_people_who_share_a_post_count_once(log):
    shift = pd.Series(log.done // (8 * HOUR) % 11).astype(str)
    proposed = weeks(
        propose_roster(changed(log, resource=(log.events["resource"].astype("str") + shift).astype("category")))
    )
    physicians = frozenset({"Physician Assessment", "Reassessment"})
    assert proposed[physicians].sum() == pytest.approx(weeks(Department().roster())[physicians].sum(), rel=0.07)


def test_a_log_that_names_no_staff_and_shows_no_queue_is_refused_with_the_option(log):
    with pytest.raises(InputError, match="--resource"):
        propose_roster(replace(log, events=log.events.drop(columns="resource")).select(log.arrival < log.arrival[100]))
