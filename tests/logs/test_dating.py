"""The rule of times: a time in parts reads as the same time written in full."""

import numpy as np
import pandas as pd
import pytest

from flowtwin.errors import InputError
from flowtwin.logs import LogOptions, read_log
from flowtwin.logs.kpis import kpis, visits

STEPS = ("arrived", "triaged", "seen", "departed")


def stays(log):
    return visits(log)["los"].round(6).tolist()


def visit_rows(mean_stay=200, count=400):
    rng = np.random.default_rng(0)
    minutes = np.sort(rng.integers(0, 20 * 1440, count))[:, None] + np.zeros(4, dtype=int)
    minutes[:, 1:] += np.cumsum(1 + rng.exponential([10, 40, mean_stay], (count, 3)).astype(int), axis=1)
    times = pd.Timestamp("2025-03-01") + pd.to_timedelta(minutes.ravel(), unit="min")
    return pd.DataFrame(times.to_numpy().reshape(count, 4), columns=list(STEPS))


SPELLINGS = {
    "clock": lambda times: times.dt.strftime("%H:%M"),
    "am and pm": lambda times: times.dt.strftime("%I:%M %p"),
    "no colon": lambda times: times.dt.hour * 100 + times.dt.minute,
    "as floats": lambda times: times.dt.hour * 100.0 + times.dt.minute,
    "on the first day of 1970": lambda times: times.dt.strftime("1970-01-01 %H:%M:%S"),
    "padded": lambda times: times.dt.strftime("%H%M"),
    "with seconds": lambda times: times.dt.hour * 10000 + times.dt.minute * 100,
    "fraction of a day": lambda times: (times - times.dt.normalize()) / pd.Timedelta(days=1),
    "on a first date": lambda times: times.dt.strftime("1899-12-30 %H:%M:%S"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_date_with_times_of_day_gives_the_visits_of_full_times(write, spelling):
    full, options = visit_rows(mean_stay=100), LogOptions(steps=STEPS)
    parts = full.apply(SPELLINGS[spelling]).assign(date=full["arrived"].dt.date)
    np.testing.assert_allclose(read_log(write(parts.to_csv(index=False)), options).done, read_log(full, options).done)


@pytest.mark.parametrize(("time", "date"), [("{}_time", "{}_date"), ("Time {}", "Date {}"), ("{}", "{}Dt")])
def test_a_date_for_each_step_shows_stays_of_several_days(write, time, date):
    full = visit_rows(mean_stay=1500)
    parts = {time.format(name): full[name].dt.strftime("%H:%M") for name in STEPS}
    parts |= {date.format(name): full[name].dt.date for name in ("arrived", "departed")}
    log = read_log(write(pd.DataFrame(parts).to_csv(index=False)), LogOptions(steps=tuple(map(time.format, STEPS))))
    assert stays(log) == stays(read_log(full, LogOptions(steps=STEPS)))


@pytest.mark.parametrize(
    ("row", "stay"),
    [
        ("09:00,13:00,09:30,10:00", 60),  # triage was charted late
        ("09:00,09:10,13:00,10:00", 60),
        ("00:05,23:55,00:30,01:00", 65),  # triage came before registration, and before midnight
        ("09:00,07:30,09:30,10:00", 150),
        ("09:00,09:10,11:00,08:30", 1410),
        ("08:00,10:00,20:00,09:00", 1500),  # two steps say that a day has passed
    ],
)
def test_a_step_out_of_order_moves_no_other_to_the_next_day(read, row, stay):
    assert stays(read(f"date,{','.join(STEPS)}\n2025-03-14,{row}", steps=STEPS)) == [stay]


def test_times_of_day_follow_an_arrival_that_has_its_date(read):
    assert stays(read("in,out\n2025-03-14 23:30,00:15", steps=("in", "out"))) == [45]


@pytest.mark.parametrize("date_of", ["visit", "event"])
@pytest.mark.parametrize("order", ["time", "shuffled", "date and time of day"])
def test_events_are_dated_by_their_own_date_or_by_their_visits(department, write, date_of, order):
    full = department(days=3)
    dated_by = full.groupby("case_id")["timestamp"].transform("min") if date_of == "visit" else full["timestamp"]
    parts = full[["case_id", "activity"]].assign(date=dated_by.dt.date, time=full["timestamp"].dt.time)
    parts = {"time": parts, "shuffled": parts.sample(frac=1, random_state=0)}.get(
        order, parts.sort_values(["date", "time"])
    )
    np.testing.assert_allclose(read_log(write(parts.to_csv(index=False))).done, read_log(full).done)


def test_a_long_visit_within_one_day_is_not_turned_round_the_clock(read):
    assert stays(read("case_id,activity,date,time\na,In,2025-03-14,07:00\na,Out,2025-03-14,22:00")) == [900]


def test_a_step_that_starts_before_midnight_ends_after_it(read):
    assert stays(read("case_id,activity,date,start,end\na,Seen,2025-03-14,2350,20")) == [30]


def test_minutes_since_arrival_may_be_blank_coded_or_written_as_hours(read):
    rows = ["08:00,20,100", "09:00,,45", "09:30,-9,2:35", "10:00,40,9999"]
    text = "\n".join(["arrived,wait,stay", *(f"2025-03-14 {row}" for row in rows)])
    log = read(text, steps=("arrived", "wait", "stay"), since_arrival=("wait", "stay"), seen=("wait",))
    assert stays(log) == [100, 45, 155]
    assert kpis(log)["tpia_mean"] == 20


@pytest.mark.parametrize("rows", [["08:00,20,100", "09:30,40,155"], ["08:00,75,190"], ["08:00,9,14"]])
def test_minutes_are_never_taken_for_times_of_day(read, rows):
    text = "\n".join(["arrived,wait,stay", *(f"2025-03-14 {row}" for row in rows)])
    with pytest.raises(InputError, match="--since-arrival"):
        read(text, steps=("arrived", "wait", "stay"))


@pytest.mark.parametrize("midnight", ["2025-03-14", "2025-03-14 00:00:00"])
def test_a_date_without_its_time_is_not_the_arrival(read, midnight):
    rows = [f"{case},In,2025-03-14 10:00\n{case},Out,2025-03-14 10:50" for case in "ab"]
    log = read("\n".join([*rows, f"b,Lab,{midnight}"]))
    assert stays(log) == [50, 50]
    assert log.set_aside["row"].tolist() == [6]


@pytest.mark.parametrize(
    "row", ["2025-03-14,2025-03-14 15:00", "2025-03-14 15:00,2025-03-14", "2025-03-14 15:00,2025-03-15"]
)
def test_a_visit_whose_arrival_or_departure_is_a_bare_date_has_no_known_stay(read, row):
    assert stays(read(f"in,out\n2025-03-14 08:00,2025-03-14 09:00\n{row}", steps=("in", "out"))) == [60]


@pytest.mark.parametrize(("arrival", "stay"), [("2025-03-14 00:00", 300), ("2025-03-14", 30)])
def test_an_arrival_at_midnight_is_real(read, arrival, stay):
    departure = pd.Timestamp("2025-03-14") + pd.Timedelta(minutes=stay)
    assert stays(read(f"a,In,{arrival}\na,Out,{departure}")) == [stay]


def as_clock(full):
    return full.apply(SPELLINGS["clock"]).assign(date=full["arrived"].dt.date)


def test_steps_that_are_charted_late_add_no_day_where_no_stay_is_long(write):
    full, options = visit_rows(mean_stay=60), LogOptions(steps=STEPS)
    full.loc[::20, ["triaged", "seen"]] += pd.Timedelta(hours=8)
    assert stays(read_log(write(as_clock(full).to_csv(index=False)), options)) == stays(read_log(full, options))


def test_a_departure_just_before_the_arrival_is_a_slip_and_no_stay_of_a_day(write):
    full = visit_rows(mean_stay=60)
    full.loc[7] = full["arrived"][7] + pd.to_timedelta([0, 5, 30, -5], unit="min")
    log = read_log(write(as_clock(full).to_csv(index=False)), LogOptions(steps=STEPS))
    assert log.set_aside["row"].tolist() == [9]


@pytest.mark.parametrize("other", [{"arrived_day": "Monday"}, {"dispense_date": "2025-06-01"}, {"disp_date": None}])
def test_a_column_is_not_taken_for_a_steps_dates_by_its_name_alone(write, other):
    full = visit_rows(mean_stay=100)
    parts = as_clock(full).rename(columns={"departed": "disp_time"})
    parts = parts.assign(**{name: value or parts["date"] for name, value in other.items()})
    log = read_log(write(parts.to_csv(index=False)), LogOptions(steps=(*STEPS[:3], "disp_time")))
    assert stays(log) == stays(read_log(full, LogOptions(steps=STEPS)))


def test_times_with_no_am_or_pm_and_durations_like_clock_times_are_refused(write):
    full, options = visit_rows(mean_stay=60), LogOptions(steps=STEPS)
    twelve_hours = full.apply(lambda times: times.dt.strftime("%I:%M")).assign(date=full["arrived"].dt.date)
    with pytest.raises(InputError, match="am and pm"):
        read_log(write(twelve_hours.to_csv(index=False)), options)
    with pytest.raises(InputError, match="--since-arrival"):
        read_log(full.assign(triaged="0:10", seen="0:30", departed="2:00"), options)


@pytest.mark.parametrize("layout", ["with the arrival", "dated by the start", "dated by the end"])
def test_an_events_own_date_serves_for_the_other_times_of_its_row(department, layout):
    full = department(days=2).rename(columns={"timestamp": "end"}).drop(columns="acuity")
    if layout == "with the arrival":
        full["arrival"] = full.groupby("case_id")["end"].transform("min")
    else:
        full["start"] = full["end"] - pd.Timedelta(minutes=20)
    dates = full["start" if layout == "dated by the start" else "end"].dt.date
    parts = full.assign(**{name: full[name].dt.time for name in full.columns[2:]}, date=dates)
    assert stays(read_log(parts)) == stays(read_log(full))


def test_ends_that_never_have_a_time_of_day_are_refused(department):
    frame = department(days=1).astype(str)
    ends = ~frame["case_id"].duplicated(keep="last")
    frame.loc[ends, "timestamp"] = frame["timestamp"].str[:10]
    with pytest.raises(InputError, match="dates with no time of day"):
        read_log(frame)


def test_a_midnight_long_before_any_other_arrivals_next_step_is_unknown():
    full, options = visit_rows(mean_stay=60), LogOptions(steps=STEPS)
    row = full.index[full["arrived"].dt.hour > 12][0]
    full.loc[row, "arrived"] = full["arrived"][row].normalize()
    assert stays(read_log(full, options)) == stays(read_log(full.drop(row), options))
