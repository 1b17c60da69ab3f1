"""The four jobs of the explorer, as a manager does them."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import flowtwin
from flowtwin.cli.app import app
from flowtwin.explore import estimator

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser):
    """It must have no fault in its scripts, and ask nothing of any other host."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def settled(page, section):
    expect(page.locator(section)).to_have_attribute("data-state", "finished")
    return page.locator(section)


def keep(page, name):
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Keep").click()


def test_a_change_shows_a_first_estimate_which_is_then_refined(page, served, row_twin, monkeypatch):
    seen_first = threading.Event()

    def held_back(twin, scenarios, preview, **options):
        return flowtwin.run(
            twin, scenarios, preview=lambda study: (preview(study), scenarios and seen_first.wait(30)), **options
        )

    monkeypatch.setattr(estimator, "run", held_back)
    with served() as address:
        page.goto(address)
        page.get_by_label("Arrivals, all hours").fill("10")
        page.get_by_label("Wait for a ward, all hours").fill("-50")
        page.get_by_label("beds: more").dblclick()
        page.locator("fieldset", has_text="physicians").get_by_text("At certain hours").click()
        page.get_by_label("physicians, 18:00").fill("-9")
        expect(page.locator("fieldset", has_text="physicians")).to_contain_text("At 18:00 there are only 4 to take")
        expect(page.get_by_label("physicians, 18:00")).to_have_attribute("aria-invalid", "true")
        page.get_by_label("physicians, 18:00").fill("1")
        expect(page.locator("#effect .status")).to_contain_text("A first estimate from 4 simulated runs")
        seen_first.set()
        shown = settled(page, "#effect").locator(".tile", has_text="Mean length of stay").inner_text()
        page.set_viewport_size({"width": 360, "height": 600})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    written = flowtwin.Scenario(
        "written",
        arrivals={"factor": 1.1},
        durations={"activity": "Admitted", "factor": 0.5},
        capacity=[{"pool": "beds", "change": 2}, {"pool": "physicians", "change": 1, "hours": "18:00-19:00"}],
    )
    row = flowtwin.run(row_twin, written).results.set_index(["scenario", "kpi"]).loc["written", "los_mean"]
    assert f"{row['change']:+.1f} min ({row['change_low']:+.1f} to {row['change_high']:+.1f})" in " ".join(
        shown.split()
    )


def test_kept_scenarios_stand_side_by_side_after_a_restart_and_save_as_run_writes(page, served, row_twin, tmp_path):
    with served() as address:
        page.goto(address)
        page.get_by_label("Arrivals, all hours").fill("20")
        keep(page, "<b>/winter")
        expect(page.locator("#keeping")).to_contain_text("cannot hold")
        keep(page, "Winter &amp; flu")
        expect(page.locator("#shelf li")).to_have_count(1)
        expect(page.locator("#keep")).to_have_text("Replace")
        page.get_by_role("button", name="Back to today").click()
        page.get_by_label("beds, all hours").fill("3")
        keep(page, "winter &AMP; flu")
        expect(page.locator("#keeping")).to_contain_text("That name is taken")
        keep(page, "Beds")
        expect(page.locator("#shelf li")).to_have_count(2)
    (tmp_path / "kept" / "broken.toml").write_text("[[capacity]]")
    with served() as address:
        page.goto(address)
        names = settled(page, "#compare").locator("tbody tr > :first-child").all_inner_texts()
        assert [name.split(" (")[0] for name in names] == [
            "Today",
            "Remedies",
            "Beds",
            "Pressures",
            "Winter &amp; flu",
        ]
        expect(page.locator("#shelf li", has_text="broken")).to_contain_text('has no "pool"')
        saved = []
        for name in ("Beds", "Winter"):
            with page.expect_download() as download:
                page.locator("#shelf li", has_text=name).get_by_text("Save the scenario file").click()
            download.value.save_as(path := tmp_path / download.value.suggested_filename)
            saved.append(str(path))
        with page.expect_download() as download:
            page.get_by_text("Save the report of all").click()
        report = download.value.path().read_bytes()
        page.locator("#shelf li", has_text="Winter").get_by_text("Open").click()
        expect(page.get_by_label("Arrivals, all hours")).to_have_value("+20")
        page.once("dialog", lambda dialog: dialog.accept())
        page.locator("#shelf li", has_text="Beds").get_by_text("Remove").click()
        expect(page.locator("#shelf li")).to_have_count(2)
    row_twin.save(tmp_path / "twin")
    costs = ["--cost", "beds=20", "--cost", "physicians=150"]
    CliRunner().invoke(app, ["run", str(tmp_path / "twin"), *saved, *costs, "--out", str(tmp_path / "run")])
    assert report == (tmp_path / "run" / "report.html").read_bytes()


def test_a_day_plays_with_today_beside_the_scenario(page, served, row_twin):
    fewer = flowtwin.Scenario("fewer", capacity={"pool": "beds", "change": -5})
    days = [flowtwin.simulate_day(row_twin, *each).spells for each in ([], [fewer])]
    with served() as address:
        page.goto(address)
        page.get_by_label("beds, all hours").fill("-5")
        expect(settled(page, "#day").locator(".side").last).to_contain_text("of 10 in use")
        page.get_by_label("Time of day").fill("900")
        for side, spells, beds in zip(page.locator(".side").all(), days, (15, 10), strict=True):
            now = spells.query("since <= 900 < until")
            assert side.locator("i.bed:not(.closed)").count() == beds
            assert side.locator("i.bed.boarding").count() == (now["state"] == "boarding").sum() > 0
            assert side.locator("i.waiting:not(.bed)").count() == len(now.query("state == 'waiting' and pool.isna()"))
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#clock")).not_to_have_text("15:00")
        page.get_by_role("button", name="Pause").click()


def test_another_site_can_neither_read_the_page_nor_lead_to_it(page, served, tmp_path):
    """That is a second server of this test's own."""
    other = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=other.serve_forever, args=(0.02,), daemon=True).start()
    with other, served() as address:
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        assert page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", address) == "refused"
        with page.expect_response(address) as response:
            page.evaluate("url => { location = url; }", address)
        assert response.value.status == 403
