import pytest
from lxml import etree

from flowtwin.errors import InputError
from flowtwin.logs import limits, read_log, write_log
from flowtwin.logs.xes import read_xes

DOCUMENT = """<?xml version="1.0" encoding="{encoding}"?>
<log xmlns="http://www.xes-standard.org/"><trace><string key="concept:name" value="a"/>
<boolean key="admitted" value="{boolean}"/>
<event><string key="concept:name" value="Entrée"/><date key="time:timestamp" value="2025-03-14T08:00:00+02:00"/>
<string key="concept:instance" value="7"/></event>
<event><string key="concept:name" value="Congé"/><date key="time:timestamp" value="2025-03-14T09:00:00+02:00"/></event>
</trace></log>"""


def document(encoding="UTF-8", boolean="true"):
    return DOCUMENT.format(encoding=encoding, boolean=boolean).encode(encoding)


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "windows-1252", "UTF-16", "UTF-16BE", "UTF-16LE"])
def test_a_document_is_read_in_the_encoding_that_it_declares(write, encoding):
    log = read_log(write(document(encoding), "log.xes"))
    assert log.events["activity"].tolist() == ["Entrée", "Congé"]
    assert log.clock.offsets == (120,)


@pytest.mark.parametrize(("boolean", "value"), [("1", True), ("true", True), ("0", False), ("false", False)])
def test_a_boolean_may_be_a_digit(boolean, value):
    table, _ = read_xes(document(boolean=boolean), "log.xes")
    assert table.frame["case:admitted"].tolist() == [value, value]


def test_the_instance_of_an_activity_is_kept():
    table, _ = read_xes(document(), "log.xes")
    assert table.text("concept:instance").tolist() == ["7", ""]


def test_the_limit_on_events_holds_in_any_encoding(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 1)
    with pytest.raises(InputError, match="limit is 1"):
        read_xes(document("UTF-16"), "log.xes")


def test_an_event_outside_the_traces_is_not_dropped_in_silence():
    with pytest.raises(InputError, match="line 7: an event is in no trace"):
        read_xes(document().replace(b"</log>", b"<event/></log>"), "log.xes")


@pytest.mark.parametrize(
    ("resource", "prefixes"), [("note", {"concept", "time"}), ("resource", {"concept", "time", "org"})]
)
def test_a_written_document_declares_the_extensions_that_it_uses(read, tmp_path, resource, prefixes):
    write_log(read(f"case_id,activity,timestamp,{resource}\na,In,2025-03-14 08:00,Kim"), path := tmp_path / "out.xes")
    declared = {each.get("prefix"): each.get("uri") for each in etree.parse(path).iter("{*}extension")}
    assert declared == {prefix: f"http://www.xes-standard.org/{prefix}.xesext" for prefix in prefixes}
