import json
import queue
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from flowtwin import Dials, FieldErrors, InputError, Scenario
from flowtwin.explore.estimator import Estimator
from flowtwin.explore.server import explorer
from flowtwin.explore.shelf import MOST_KEPT, Shelf

MORE = {"arrivals": "10"}


def test_only_its_own_page_is_answered(served, tmp_path):
    with served() as address:
        own = urlsplit(address).netloc

        def status(**headers):
            connection = HTTPConnection(own)
            body = json.dumps({"name": "x", "typed": MORE})
            connection.request("POST", "/keep", body, {"Content-Type": "application/json"} | headers)
            return connection.getresponse().status

        assert own.startswith("127.0.0.1:")
        assert status(Origin="http://other.invalid") == status(Origin="null") == 403
        assert status(**{"Sec-Fetch-Site": "cross-site"}) == status(**{"Sec-Fetch-Site": "same-site"}) == 403
        assert status(Host="other.invalid") == 400
        assert status(**{"Content-Type": "text/plain"}) == 415
        assert not (tmp_path / "kept").exists()
        assert status(Origin=f"http://{own}") == 200
        with pytest.raises(InputError, match="another --port"), explorer(None, tmp_path, urlsplit(address).port):
            pass


@pytest.fixture
def shelf(row_twin, tmp_path):
    return Shelf(tmp_path, Dials.of(row_twin))


def test_a_name_that_no_file_can_have_is_refused(shelf):
    for name in (" ", "../x", "a:b", "NUL", "Baseline", ".x", "x" * 41):
        with pytest.raises(FieldErrors) as refusal:
            shelf.keep(name, MORE)
        assert list(refusal.value.messages) == ["name"]
    assert shelf.contents() == []


def test_only_a_scenario_that_was_opened_is_written_over(shelf):
    by_hand = '[[arrivals]]\nfactor = 1.1\ndays = "Mon"\n'
    (shelf.folder / "mine.toml").write_text(by_hand)
    shelf.keep("x", MORE)
    for name, replacing in (("X", ""), ("\uff38", ""), ("x", "mine"), ("mine", "mine")):
        with pytest.raises(FieldErrors, match="taken"):
            shelf.keep(name, {"arrivals": "20"}, replacing)
    shelf.keep("x", {"arrivals": "30"}, "x")
    assert [kept.setting for kept in shelf.contents()] == [None, {"arrivals": "+30"}]
    assert (shelf.folder / "mine.toml").read_text() == by_hand


def test_a_file_that_cannot_stand_beside_the_others_spoils_only_itself(shelf):
    shelf.keep("x", MORE)
    (shelf.folder / "baseline.toml").write_text("")
    assert [bool(kept.fault) for kept in shelf.contents()] == [True, False]


def test_the_newest_question_goes_first_and_one_that_it_overtook_is_still_answered(shelf, monkeypatch, tmp_path):
    begun = queue.Queue()
    may_end = threading.Event()

    def run(twin, scenarios, progress, **options):
        begun.put(scenarios[0].name)
        while scenarios[0].name == "old" and not may_end.wait(0.001):
            progress("Simulating", 0, 1)
        if scenarios[0].name == "bad":
            raise InputError("No.")
        return scenarios[0].name

    monkeypatch.setattr("flowtwin.explore.estimator.run", run)
    with closing(Estimator(shelf.dials, tmp_path)) as estimator:
        old = estimator.ask("one", [Scenario("old")])
        assert begun.get(timeout=10) == "old"
        bad = estimator.ask("other", [Scenario("bad")])
        assert [begun.get(timeout=10) for _ in range(2)] == ["bad", "old"]
        may_end.set()
        assert old.finished.wait(10)
        assert (old.study, bad.fault) == ("old", "No.")
        assert estimator.ask("third", [Scenario("old")]) is old
        assert estimator.ask("third", [Scenario("bad")]) is not bad


def test_files_beyond_the_limit_are_listed_and_not_run(shelf):
    for number in range(MOST_KEPT + 1):
        (shelf.folder / f"{number:02}.toml").write_text("[[arrivals]]\nfactor = 1.1\n")
    assert [kept.name for kept in shelf.contents() if kept.fault] == [str(MOST_KEPT)]
    with pytest.raises(FieldErrors, match="Remove one"):
        shelf.keep("x", MORE)
