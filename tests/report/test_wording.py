from dataclasses import replace

import numpy as np
import pytest

import flowtwin
from flowtwin.clock import DAY
from flowtwin.report.answers import OVERLOADED_BASELINE, Estimates, change_sentence, warnings_of
from flowtwin.report.first_page import changes_table, first_table, question
from flowtwin.report.leads import leading_lines, shortened
from flowtwin.report.measures import KpiFormats, number
from flowtwin.report.trust import reasons
from flowtwin.scenarios.roles import ScenarioRole, role_of
from flowtwin.studies.intervals import Interval
from flowtwin.twin.verdict import JUDGED_KPIS, verdict

MEASURES = KpiFormats({"tpia_mean": 50, "los_mean": 20 * DAY}, target_stay_minutes=90)


@pytest.mark.parametrize(
    ("kpi", "change", "said"),
    [
        ("tpia_mean", (-9, -10, -8), "Cuts the mean time to be seen by 9.0 minutes (95% interval 8.0 to 10.0), to"),
        ("tpia_mean", (-9, -19, 1), "No clear change in the mean time to be seen (95% interval -19.0 to +1.0 minutes)"),
        ("tpia_mean", (0, 0, 0), "No change"),
        ("tpia_mean", (-9, np.nan, np.nan), "changed by -9.0 minutes, which may be chance"),
        ("tpia_mean", (np.nan,) * 3, "no figure"),
        ("los_p90", (2 * DAY, DAY, 3 * DAY), "Raises the 90th percentile of length of stay by 2.0 days"),
        ("within_target_share", (0.02, 0.01, 0.03), "within 90 minutes by 2.0 percentage points"),
        ("wait_mean[x_ray [2]]", (2, 1, 3), "mean wait for x_ray [2] by"),
    ],
)
def test_a_change_is_claimed_only_as_far_as_its_interval_goes(kpi, change, said):
    assert said in change_sentence(MEASURES[kpi], Interval(*change), 41)


def test_a_long_name_is_cut_between_words_if_it_has_any():
    assert [shortened(text, 8) for text in ("one two three", "分诊" * 9, "brief")] == [
        "one two…",
        "分诊分诊分诊分…",
        "brief",
    ]


def test_only_zero_is_written_as_zero():
    assert [number(value) for value in (0, 0.0004, -0.04, 0.999, 99.99, 1234.5, np.inf)] == [
        *("0", "0.0004", "-0.04", "1.0", "100", "1,234", "n/a")
    ]


def test_the_answer_quotes_the_results_with_the_four_hour_share(study):
    results = study.results.set_index(["scenario", "kpi"])
    (line,) = leading_lines(study)
    before, after = results["value"][:, "within_target_share"][:2]
    assert f"cuts the mean time to be seen by {-results['change']['extra', 'tpia_mean']:.1f} minutes" in line
    assert line.endswith(f"The share of stays within 4 hours goes from {before:.1%} to {after:.1%}.")


MORE, FEWER = ({"capacity": {"pool": "physicians", "change": change}} for change in (1, -1))
WINTER = {"arrivals": {"factor": 1.2}}


@pytest.mark.parametrize(
    ("tables", "role"),
    [
        (MORE, "REMEDY"),
        (FEWER, "PRESSURE"),
        (WINTER, "PRESSURE"),
        (WINTER | FEWER, "PRESSURE"),
        (WINTER | MORE, "BOTH"),
        ({"arrivals": {"factor": 0.5}}, "REMEDY"),
        ({"durations": {"activity": "Admitted", "factor": 1.5}}, "PRESSURE"),
        (
            {"capacity": [MORE["capacity"] | {"hours": "16:00-22:00"}, FEWER["capacity"] | {"hours": "02:00-08:00"}]},
            "REMEDY",
        ),
        ({"capacity": [MORE["capacity"] | {"hours": "03:00-04:00"}, FEWER["capacity"]]}, "BOTH"),
        (FEWER | {"durations": {"activity": "Admitted", "factor": 0.95}}, "BOTH"),
        ({"capacity": {"pool": "Physicians", "servers": 2, "hours": "10:00-16:00"}}, "PRESSURE"),
        ({"capacity": {"pool": "Physicians", "servers": 3, "hours": "01:00-06:00"}}, "REMEDY"),
    ],
)
def test_a_scenario_is_a_pressure_or_a_remedy_by_what_it_changes(twin, tables, role):
    assert role_of(flowtwin.Scenario("x", **tables), twin.roster) is ScenarioRole[role]


def test_remedies_and_pressures_are_ranked_apart(study):
    baseline, extra, same = study.scenarios

    def made(name, tables, gains=0.0, **fields):
        kpis = baseline.kpis + gains * (extra.kpis - baseline.kpis)
        return replace(same, scenario=flowtwin.Scenario(name, **tables), kpis=kpis, **fields)

    def of(*others):
        return replace(study, scenarios=(baseline, *others))

    winter, mild, backfiring = made("winter", WINTER, -1), made("mild", FEWER, -0.5), made("backfiring", MORE, -3)
    tipped = made("tipped", FEWER, overloaded_pools=("physicians",))
    assert leading_lines(of(same))[0].startswith("same: no change in the mean time to be seen.")
    assert leading_lines(of(same, backfiring)) == ["None of the 2 remedies clearly cuts the mean time to be seen."]
    assert leading_lines(of(winter, tipped))[0].endswith(
        "tipped: the department is overloaded, and its queues grow without bound."
    )
    every = of(mild, backfiring, winter, made("both", WINTER | MORE, -0.5), extra)
    best, worst, both = leading_lines(every)
    assert best.startswith("The best of 2 remedies for the time to be seen. Two more physicians: cuts")
    assert worst.startswith("The worst of 2 pressures for the time to be seen. winter: raises")
    assert both.startswith('both, against "winter": cuts')
    assert question(every) == "What if: 2 remedies, 2 pressures, 1 remedy under pressure"
    table = changes_table(every)
    assert [row[0] for row in table.rows] == ["baseline", "extra", "backfiring", "winter", "mild", "both"]
    assert table.headings == {1: "Remedies", 3: "Pressures", 5: "Remedies under pressure"}
    quicker = made("quicker", WINTER | {"durations": {"activity": "Admitted", "factor": 0.5}}, -0.2)
    lead = leading_lines(of(winter, made("both", WINTER | MORE, -0.5), quicker))[1]
    assert lead.startswith(
        'The best of 2 remedies under pressure for the time to be seen. quicker, against "winter": cuts'
    )
    brisk = made("brisk", MORE, 0.5)
    brisk.kpis["los_mean"] = baseline.kpis["los_mean"] - 500
    assert leading_lines(of(extra, brisk))[0].endswith('"brisk" cuts the stay most, by 500 minutes.')
    swept = [
        made(f"{change}", WINTER | {"capacity": {"pool": "physicians", "change": change}}, change - 2)
        for change in (0, 1)
    ]
    assert leading_lines(of(*swept))[1].startswith('1, against "0": cuts')
    crowded = first_table(of(*(made(f"r{number}", MORE, number) for number in range(20)), winter))
    assert (crowded.rows[1][0], crowded.rows[-1][0]) == ("r19", "winter")
    assert f"The appendix has {22 - len(crowded.rows)} more." in crowded.caption


def test_results_show_in_a_notebook_with_their_notes_and_with_text_as_text(study, validation):
    renamed = replace(study.scenarios[1], scenario=flowtwin.Scenario("<b>"), warnings=("<i>",))
    html = replace(study, scenarios=(study.scenarios[0], renamed))._repr_html_()
    assert all(part in html for part in ("<td>&lt;b&gt;</td>", "&lt;i&gt;", "noise of simulation", "held-out cases"))
    assert all("los_p90" in each._repr_html_() for each in (validation, study.twin))


def test_a_larger_change_that_is_unclear_is_named_beside_the_clear_one(study, monkeypatch):
    baseline, other = study.scenarios[:2]
    scenarios = [replace(other, scenario=flowtwin.Scenario(name, **WINTER)) for name in ("some", "more")]
    changes = {"some": Interval(4, 1, 7), "more": Interval(9, -2, 20)}
    monkeypatch.setattr(Estimates, "change", lambda self, result, *_: changes[result.scenario.name])
    (said,) = leading_lines(replace(study, scenarios=(baseline, *scenarios)))
    assert said.startswith("The worst clear change of 2 pressures for the time to be seen. some: raises")
    assert '"more" may do more' in said


def test_an_overloaded_baseline_casts_doubt_on_every_change(study):
    baseline = replace(study.scenarios[0], overloaded_pools=("physicians",), warnings=("Overloaded.",))
    overloaded = replace(study, scenarios=(baseline, *study.scenarios[1:]))
    assert all(OVERLOADED_BASELINE in warnings_of(overloaded, each) for each in overloaded.scenarios[1:])
    assert changes_table(overloaded).rows[0][0] == "baseline (overloaded)"


def off_by(validation, factors, repeated=1.5, spread=0.001):
    observed = validation.observed.kpis
    simulated = {kpi: value * factors.get(kpi, 1) for kpi, value in observed.items()}
    return replace(
        validation,
        simulated=replace(validation.simulated, kpis=simulated),
        runs={kpi: value * (1 + spread * np.linspace(-1, 1, 10)) for kpi, value in simulated.items()},
        chance={},
        repeated={kpi: observed[kpi] * repeated for kpi in JUDGED_KPIS},
    )


@pytest.mark.parametrize(("factor", "level"), [(1.05, "close"), (0.8, "rough"), (1.4, "poor"), (np.nan, "poor")])
def test_trust_follows_the_worst_main_figure(validation, factor, level):
    assert verdict(off_by(validation, {"tpia_p90": factor})).level == level


@pytest.mark.parametrize(
    ("factors", "options", "said"),
    [
        ({"los_mean": 1.2}, {"repeated": 1.01}, "repeating the latest training weeks does better than the twin"),
        ({"los_mean": 1.08}, {"repeated": 1.01}, "does about as well as the twin"),
        ({"los_mean": 1.3}, {"repeated": 1.1}, "repeating is closer on the mean length of stay"),
        ({"los_mean": 1.3}, {}, "On the mean length of stay, it is further off than chance"),
        ({"los_mean": 1.3}, {"spread": 0.5}, "too short to tell"),
        ({"left_share": 3}, {}, "well off on the share who leave unseen"),
    ],
)
def test_trust_says_what_speaks_against_the_twin(validation, factors, options, said):
    assert said in " ".join(reasons(off_by(validation, factors, **options)))


def test_no_validation_is_said_to_be_none():
    assert "not been validated" in verdict(None).headline


def test_a_median_that_is_far_off_is_named_although_means_and_tails_match(validation):
    kpis = validation.observed.kpis
    skewed = replace(validation.observed, kpis=kpis | {"los_median": kpis["los_median"] / 2})
    said = reasons(replace(validation, simulated=skewed))
    assert any(reason.startswith("It is well off on the median length of stay") for reason in said)
