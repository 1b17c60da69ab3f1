import numpy as np
import pandas as pd
import pytest

from flowtwin.errors import InputError
from flowtwin.logs import LogOptions, read_log


def visits_with(**columns):
    frame = pd.DataFrame(columns)
    times = pd.Timestamp("2025-03-14") + pd.to_timedelta(frame.index, unit="min")
    return frame.assign(case_id=frame.index, activity="In", timestamp=times)


def attribute(*cells, name="value"):
    return read_log(visits_with(**{name: cells}), LogOptions(attributes=(name,))).attributes[name]


@pytest.mark.parametrize(
    "cells",
    [("70.5", "1,200.25", "n/a"), ("70,5", "1.200,25", ""), ("7.05e1", "1 200.25", "NA"), (70.5, 1200.25, None)],
)
def test_numbers_are_read_in_the_style_of_their_column(cells):
    np.testing.assert_array_equal(attribute(*cells), [70.5, 1200.25, np.nan])


def test_a_comma_that_could_be_either_mark_is_not_guessed():
    with pytest.raises(InputError, match='row 2: "1,234"'):
        attribute("5", "1,234")


def test_spellings_make_no_new_category_and_blanks_are_missing():
    values = attribute("Walk-in", "walk-in ", "Walk-in", "None", "NULL")
    assert values.cat.categories.tolist() == ["None", "Walk-in"]
    assert values.isna().tolist() == [False] * 4 + [True]


def test_codes_are_categories_but_a_word_among_many_numbers_is_missing():
    assert attribute("1", "2", "U").tolist() == ["1", "2", "U"]
    ages = [str(age % 90) for age in range(300)]
    assert attribute(*ages, "adult").isna().sum() == 1
    with pytest.raises(InputError, match=r'"90\+" in "value" is not a number'):
        attribute(*ages, *["90+"] * 20)


def test_a_case_takes_its_earliest_value(read):
    log = read(
        """
        case_id,activity,timestamp,acuity
        a,Out,2025-03-14 09:00,1
        a,In,2025-03-14 08:00,
        a,Triage,2025-03-14 08:10,3
        """,
        attributes=("Acuity",),
    )
    assert log.attributes["Acuity"].tolist() == [3]
    assert "changes" in log.reading.notes[0].text


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("complaint", [f"pain for {hours} hours" for hours in range(40)]),
        ("patient", [4_000_000 + number // 2 for number in range(100)]),
        ("Patient ID", [3, 4, 5]),
        ("born", ["1980-02-03"] * 5),
    ],
)
def test_what_could_identify_a_patient_is_refused_and_not_suggested(name, cells):
    with pytest.raises(InputError, match="could identify a patient"):
        attribute(*cells, name=name)
    assert read_log(visits_with(**{name: cells})).reading.candidate_attributes == ()


def test_ages_and_measurements_are_no_identifiers():
    assert attribute(*range(20, 50)).nunique() == 30
    assert attribute(*np.linspace(36, 41, 200)).nunique() == 200


def test_the_case_id_is_no_attribute():
    with pytest.raises(InputError, match="identifier"):
        read_log(visits_with(x=[1]), LogOptions(attributes=("case_id",)))


def test_a_table_of_cases_is_joined_by_id_not_by_position(write):
    cases = write("Case ID;age\n2;70\n0;30\n9;1\n", "cases.csv")
    log = read_log(visits_with(x=[1, 1, 1]), LogOptions(attributes=("age",)), cases)
    np.testing.assert_array_equal(log.attributes["age"], [30, np.nan, 70])
    assert len(log.reading.notes) == 2


@pytest.mark.parametrize(
    ("ids", "cause"), [(["0", "0"], "already has a different row"), (["00", "01"], "no row for 2")]
)
def test_a_table_of_cases_that_does_not_fit_is_refused(ids, cause):
    with pytest.raises(InputError, match=cause):
        read_log(visits_with(x=[1, 1]), cases=pd.DataFrame({"case_id": ids, "age": [1, 2]}))


def test_a_label_stays_text_and_event_attributes_follow_their_events():
    frame = visits_with(admitted=[1, 1, 0], pulse=[80, 90, 70]).assign(case_id=["a", "a", "b"])[::-1]
    log = read_log(frame, label="admitted", event_attributes=["pulse"])
    assert log.cases["label"].tolist() == ["1", "0"]
    assert log.events["pulse"].tolist() == [80, 90, 70]
    with pytest.raises(InputError, match='row 2: the label "pulse" differs'):
        read_log(frame, label="pulse")
