import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import flowtwin

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_twin_saved_by_an_earlier_release_opens_whole_and_gives_its_results(folder, tmp_path):
    """Never write these folders again: add one for each new format."""
    twin = flowtwin.Twin.load(folder)
    study = flowtwin.run(twin, days=7, warm_up_days=1, replications=4, workers=flowtwin.Workers(1))
    expected = json.loads((folder / "expected.json").read_text())
    # Other processors round differently, and a run then takes another course.
    assert {kpi: study.scenarios[0].profile.kpis[kpi] for kpi in expected} == pytest.approx(expected, rel=0.04)
    twin.save(tmp_path)
    released = json.loads((folder / "twin.json").read_text())["twin"]
    assert fields_of(released, json.loads((tmp_path / "twin.json").read_text())["twin"]) == released


def fields_of(released, saved):
    """What was saved, without the fields that have been added since the release."""
    if isinstance(released, dict):
        return {name: fields_of(item, saved[name]) for name, item in released.items()}
    if isinstance(released, list):
        return [fields_of(*pair) for pair in zip(released, saved, strict=True)]
    return saved


def edit(folder, place, value):
    """Set the value at a place in twin.json, whose steps are separated by slashes."""
    document = json.loads((folder / "twin.json").read_text())
    *steps, last = (int(step) if step.isdigit() else step for step in f"twin/{place}".split("/"))
    reduce(getitem, steps, document)[last] = value
    (folder / "twin.json").write_text(json.dumps(document))


def test_any_edit_is_refused_but_a_new_layout_is_none(twin, tmp_path):
    twin.save(tmp_path)
    saved = tmp_path / "twin.json"
    saved.write_text(json.dumps(json.loads(saved.read_text()), sort_keys=True, indent=4), newline="\r\n")
    assert flowtwin.Twin.load(tmp_path).record.cases == twin.record.cases
    edit(tmp_path, "models/0/workings/arrivals/daily/sigma", 0.123)
    with pytest.raises(flowtwin.InputError, match=r"twin\.json has been edited"):
        flowtwin.Twin.load(tmp_path)


WORKINGS = "models/0/workings"


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        ("policy", "oracle", "oracle"),
        ("policy", "lstm", "particles"),
        ("settings/particles", -1, "particles"),
        ("models", [], "lacks twin.models"),
        ("models/0/arrays", {}, "out of its place"),
        (f"{WORKINGS}/encoder/centre", {"$array": "1:twin.models.encoder.spread"}, "out of its place"),
        (f"{WORKINGS}/encoder/activities", ["Arrival"], "activities"),
        (f"{WORKINGS}/encoder/attributes/0/values", [5, 4, 3, 2, 1], "acuity"),
        (f"{WORKINGS}/encoder/attributes/1/edges", [], "age"),
        (f"{WORKINGS}/options/seen", ["Nothing"], "options"),
        (f"{WORKINGS}/arrivals/daily/carryover", 2, "carryover"),
        (f"{WORKINGS}/arrivals/daily/sigma", "nan", "sigma"),
        (f"{WORKINGS}/arrivals/daily/sigm", 0.1, "sigm"),
        (f"{WORKINGS}/staffing/queues/1/roster/activities/0", "Nothing", "unknown activity"),
        (f"{WORKINGS}/staffing/queues/1/turnaround/minutes", -5, "minutes"),
        (f"{WORKINGS}/staffing/queues/1/turnaround/minutes", 5, "physicians"),
        (f"{WORKINGS}/staffing/queues/1/hurry/full_at", 0, "full_at"),
        (f"{WORKINGS}/staffing/patience/0/left", "Arrival", "patience"),
        (f"{WORKINGS}/experience/longest_trace", 0, "longest_trace"),
        ("record/cases", "many", "cases"),
        ("record/learned_until", 1e18, "learned_until"),
        ("record/pools", {}, "pools"),
        ("validation/observed/kpis", {}, "KPI"),
        ("validation/observed/kpis/left_share", 4, "left_share"),
    ],
)
def test_a_twin_without_a_digest_is_refused_if_an_edit_makes_no_sense(tmp_path, place, value, named):
    shutil.copytree(Path(__file__).parent / "released" / "format-1-pf-lstm-roster", tmp_path, dirs_exist_ok=True)
    edit(tmp_path, place, value)
    with pytest.raises(flowtwin.InputError, match=rf"is damaged \(.*{named}"):
        flowtwin.Twin.load(tmp_path)


def numbers_in(value):
    if isinstance(value, dict | list):
        return [n for item in (value.values() if isinstance(value, dict) else value) for n in numbers_in(item)]
    return [value] if isinstance(value, float | int) else []


def test_a_twin_holds_no_id_or_time_of_any_visit(twin, department_log, tmp_path):
    twin.save(tmp_path)
    text, arrays = (tmp_path / "twin.json").read_text(), load_file(tmp_path / "twin.safetensors")
    numbers = np.concatenate([numbers_in(json.loads(text)), *(array.ravel() for array in arrays.values())])
    assert not np.isin(numbers, department_log.done).any()
    assert not any(case in text for case in department_log.cases["id"])
    assert "2024-" not in text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shutil.rmtree(folder), "no twin is here"),
        (lambda folder: (folder / "twin.safetensors").write_bytes(b"cut short"), "damaged"),
        (lambda folder: (folder / "twin.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "twin.json").write_text("[" * 100_000), "damaged"),
        (lambda folder: (folder / "twin.json").write_text('{"format": "one"}'), "damaged"),
        (lambda folder: (folder / "twin.json").write_text('{"format": 99}'), "Upgrade flowtwin"),
    ],
)
def test_a_damaged_or_newer_twin_gets_a_clear_message(twin, tmp_path, damage, message):
    twin.save(tmp_path / "twin")
    damage(tmp_path / "twin")
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.Twin.load(tmp_path / "twin")
