import re
from dataclasses import replace
from datetime import date

import lxml.html
import numpy as np
import pytest

from flowtwin import Scenario
from flowtwin.report import write_report
from flowtwin.report.descriptions import described
from flowtwin.report.page import Page, Section, drawn
from flowtwin.report.plots import plot_by_hour, plot_effects
from flowtwin.report.process_map import plot_process_map
from flowtwin.report.reports import study_page
from flowtwin.report.study_sections import answer_blocks

AWKWARD = ["$5 or $\\oops{", "<script>x</script>", "=1+1", "_分诊 מיון"]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def written(tmp_path):
    def write(*arguments, **options):
        write_report(*arguments, tmp_path / "report.html", **options)
        return lxml.html.fromstring((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


def titles(page):
    return [heading.text for heading in page.iter("summary")]


def plain(result):
    """As from a log with no --seen, attributes or roster, and one replication."""
    kept = [kpi for kpi in result.kpis if not kpi.startswith("tpia") and "[" not in kpi]
    profile = replace(
        result.profile,
        kpis={kpi: result.profile.kpis[kpi] for kpi in kept},
        quantiles={"los": result.profile.quantiles["los"]},
        by_hour={name: result.profile.by_hour[name] for name in ("los_mean", "census")},
        classes={},
        by_class={},
    )
    return replace(result, kpis=result.kpis[kept][:1], profile=profile)


def test_a_study_opens_with_its_answer_and_needs_nothing_outside_the_file(study, written):
    page = written(study)
    first = page.find(".//main").text_content()
    asked = ("Two more physicians", "time to be seen", "length of stay", "within 4 hours", "leave unseen", "held-out")
    assert [part for part in (*asked, str(date.today())) if part not in first] == []
    assert "How far the twin can be trusted" in titles(page)
    assert not page.xpath("//details[@open]")
    assert "Mean wait for physicians (minutes)" in page.xpath("//@aria-label")
    assert not page.xpath("//script | //link | //@src")
    assert "http" not in lxml.html.tostring(page.body, encoding="unicode")


def test_a_validation_needs_no_twin_and_shows_its_weeks(validation, written):
    page = written(validation, inputs={"Validated on": "march.csv"})
    assert {"Week by week", "Held-out cases by attribute", "Routes through the process"} <= set(titles(page))
    assert "march.csv" in page.text_content()


def test_the_least_that_a_study_can_have_still_makes_a_page(study, written):
    model = study.twin.current
    unstaffed = replace(model, staffing=None)
    twin = replace(study.twin, current=unstaffed, validation=None)
    design = replace(study.design, replications=1)
    page = written(replace(study, twin=twin, design=design, scenarios=(plain(study.scenarios[0]),)))
    assert "not been validated" in page.find_class("warning")[0].text
    assert "One replication gives no interval." in page.text_content()
    assert not {"Effects and their intervals", "What was learned of the staff"} & set(titles(page))


def test_forty_scenarios_without_figures_each_carry_their_warning(study, written):
    baseline = plain(study.scenarios[0])
    blank = replace(baseline, kpis=baseline.kpis * np.nan, profile=baseline.profile.blank(), overloaded_pools=("",))
    results = [replace(blank, scenario=Scenario(f"s{number}"), warnings=("Stopped.",)) for number in range(41)]
    page = written(replace(study, twin=replace(study.twin, validation=None), scenarios=tuple(results)))
    assert "Stopped." in page.find(".//main").text_content()
    assert all(f"s{number} (overloaded)" in page.text_content() for number in range(41))
    assert "5 of the 40 scenarios" in page.text_content()
    assert not re.search(r"\bnan\b", page.body.text_content(), re.IGNORECASE)


def test_a_users_text_stays_text_in_words_and_in_plots(study):
    baseline, first = study.scenarios[0], study.scenarios[1]
    named = [replace(first, scenario=Scenario(name, description=name), warnings=()) for name in AWKWARD]
    awkward = replace(study, scenarios=(baseline, *named))
    mapped = replace(baseline.profile, activities=tuple(AWKWARD), routes=np.full((5, 5), 0.2))
    plots = [drawn(plot_effects, awkward), drawn(plot_by_hour, awkward), drawn(plot_process_map, mapped)]
    page = lxml.html.fromstring(Page(AWKWARD[1], "", answer_blocks(awkward), [Section("Plots", plots)]).html())
    assert not page.findall(".//script")
    for part in (page.find(".//main"), *page.iter("figure")):
        shown = "".join(part.text_content().split())
        assert [name for name in AWKWARD if name.replace(" ", "") not in shown] == []


@pytest.mark.parametrize(("words", "roles"), [(30, 3), (0, 1)])
def test_the_fullest_first_page_fits_one_sheet_and_a_telephone(study, browser, monkeypatch, words, roles):
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    baseline, extra, _ = study.scenarios
    more, winter = {"capacity": {"pool": "physicians", "change": 1}}, {"arrivals": {"factor": 1.2}}
    wordy = [
        replace(
            extra,
            scenario=Scenario(
                f"{'long name ' * (words // 3)}{number}", description="Words upon words " * words, **tables
            ),
            warnings=(f"{number} {'A long warning. ' * 40}",)[:words],
            kpis=extra.kpis if "capacity" in tables else 2 * baseline.kpis - extra.kpis,
        )
        for number, tables in enumerate([more, winter, more | winter][:roles] * (18 // roles))
    ]
    page = browser.new_page(viewport={"width": 360, "height": 600})
    page.set_content(study_page(replace(study, scenarios=(baseline, *wordy)), {}).html())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not page.get_by_text("What was changed").is_visible()
    page.emulate_media(media="print")
    width, height = (round((millimetres - 2 * 14) / 25.4 * 96) for millimetres in (210, 297))
    page.set_viewport_size({"width": width, "height": height})
    assert 0.8 * height < page.locator("#answer").bounding_box()["height"] < height
    assert page.locator("details").first.bounding_box()["height"] > height / 4


def test_a_scenario_is_described_by_what_it_changes():
    arrivals = {"factor": 1.2, "where": {"age": {"min": 65}, "acuity": [4, 5]}}
    scenario = Scenario("x", arrivals=[arrivals], capacity=[{"pool": "nurses", "servers": 0, "hours": "2:00-4:00"}])
    assert list(described(scenario)) == [
        "arrivals with age from 65 and acuity 4 or 5 \u00d7 1.2",
        "nurses set to 0, 2:00-4:00",
    ]
