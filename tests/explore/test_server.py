import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from flowtwin import Dials, FieldErrors, InputError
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
    for name, replacing in (("X", ""), ("x", "mine"), ("mine", "mine")):
        with pytest.raises(FieldErrors, match="taken"):
            shelf.keep(name, {"arrivals": "20"}, replacing)
    shelf.keep("x", {"arrivals": "30"}, "x")
    assert [kept.setting for kept in shelf.contents()] == [None, {"arrivals": "+30"}]
    assert (shelf.folder / "mine.toml").read_text() == by_hand


def test_files_beyond_the_limit_are_listed_and_not_run(shelf):
    for number in range(MOST_KEPT + 1):
        (shelf.folder / f"{number:02}.toml").write_text("[[arrivals]]\nfactor = 1.1\n")
    assert [kept.name for kept in shelf.contents() if kept.fault] == [str(MOST_KEPT)]
    with pytest.raises(FieldErrors, match="Remove one"):
        shelf.keep("x", MORE)
