"""A later export, or a later roster, means to a twin what its own did."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import OPTIONS
from manual import run_examples

import flowtwin
from flowtwin.demo.department import LEFT

ALONE = flowtwin.Workers(1)
NOW = {"at": "2024-01-25 17:20", "hours": 3, "replications": 6, "workers": ALONE}
PHYSICIANS = {"pool": "physicians", "activities": "Physician Assessment|Reassessment"}


def census(twin, frame, **options):
    return flowtwin.forecast(twin, frame, **NOW, **options).table["census"].tolist()


def test_letter_case_changes_nothing(twin, department_frame):
    shouted = department_frame.assign(
        **{name: department_frame[name].str.upper() for name in ("activity", "arrival_mode")}
    )
    assert census(twin, shouted) == census(twin, department_frame)
    pd.testing.assert_frame_equal(flowtwin.validate(twin, shouted, runs=5, workers=ALONE).table, twin.validation.table)


def test_one_odd_cell_makes_only_its_own_value_missing(twin, department_frame):
    odd = department_frame.assign(
        acuity=department_frame["acuity"].astype(str).mask(department_frame["case_id"] == "V000001", "U")
    )
    validation = flowtwin.validate(twin, odd, runs=5, workers=ALONE)
    pd.testing.assert_frame_equal(validation.table, twin.validation.table)
    assert 'A few cases have a "acuity" that the twin does not know' in validation.notes[0]
    assert '"U"' not in validation.notes[0]


@pytest.mark.parametrize("renamed", [{"Admitted": "Admitted to ward"}, {"walk-in": "on foot"}])
def test_a_renamed_ending_or_value_is_refused_by_name(twin, department_frame, renamed):
    with pytest.raises(flowtwin.InputError, match=next(iter(renamed.values()))):
        census(twin, department_frame.replace(renamed))


def test_an_export_on_another_clock_is_refused(twin, department_frame):
    eastern = replace(twin, record=replace(twin.record, utc_offsets=(-300.0,)))
    with pytest.raises(flowtwin.InputError, match=r"UTC\+0, but the twin's log was at UTC-5"):
        census(eastern, department_frame.assign(timestamp=department_frame["timestamp"].dt.tz_localize("UTC")))


def test_a_forecast_follows_the_dated_roster_that_it_is_given(twin, department_frame, department_roster):
    def with_physicians(that_evening):
        hours = pd.date_range("2024-01-01", "2024-01-29", freq="h")
        pools = department_roster.drop_duplicates("pool")[["pool", "activities"]].merge(
            pd.Series(hours, name="from"), how="cross"
        )
        evening = (pools["pool"] == "physicians") & pools["from"].between("2024-01-25 17:00", "2024-01-25 23:00")
        return census(twin, department_frame, roster=pools.assign(servers=np.where(evening, that_evening, 3)))[-1]

    assert with_physicians(0) > with_physicians(3) + 5


@pytest.mark.parametrize("every", ["28D", "8h"])
def test_what_ifs_start_from_staffing_that_has_changed_for_good(every):
    times = pd.date_range("2024-01-01", "2024-02-12", freq=every)
    rows = pd.DataFrame({**PHYSICIANS, "from": times, "servers": np.where(times >= "2024-01-29", 4, 2)})
    assert (flowtwin.read_roster(rows, PHYSICIANS["activities"].split("|")).pools[0].week == 4).all()


def test_a_pool_that_opens_in_the_held_out_weeks_joins_the_second_model(department_frame, department_roster):
    late = department_frame.groupby("case_id")["timestamp"].transform("min") > "2024-01-25"
    frame = department_frame[late | (department_frame["activity"] != "Imaging")]
    learner = run_examples("policies.md", upto=1)["Resampling"]()
    twin = flowtwin.fit(flowtwin.read_log(frame, OPTIONS), department_roster, learner, workers=ALONE)
    assert [len(model.staffing.queues) for model in (twin.earlier, twin.current)] == [2, 3]


def test_leaving_that_was_not_named_is_pointed_out(department_frame, department_log):
    unnamed = flowtwin.read_log(department_frame, replace(OPTIONS, left=()))
    assert any(LEFT in note and "--left" in note for note in flowtwin.inspect_log(unnamed).notes)
    assert not any("--left" in note for note in flowtwin.inspect_log(department_log).notes)


def test_a_where_that_no_case_meets_is_refused(twin):
    with pytest.raises(flowtwin.InputError, match="no case of this twin meets"):
        twin.conditions(flowtwin.Scenario("s", arrivals=[{"factor": 2, "where": {"age": {"min": 650}}}]))


def test_a_later_export_in_which_nobody_left_unseen_is_scored_with_a_note(twin, department_frame):
    gone = department_frame["case_id"][department_frame["activity"].isin(twin.options.left)]
    validation = flowtwin.validate(twin, department_frame[~department_frame["case_id"].isin(gone)], runs=1)
    assert validation.observed.kpis["left_share"] == 0
    assert any("renamed" in note for note in validation.notes)
