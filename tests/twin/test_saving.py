import json
import shutil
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


def test_a_twin_that_lacks_an_array_of_its_policy_is_refused(twin, tmp_path):
    twin.save(tmp_path)
    saved = tmp_path / "twin.json"
    saved.write_text(saved.read_text().replace('"upper_tail"', '"other"'))
    with pytest.raises(flowtwin.InputError, match=r"upper_tail.*Fit it again"):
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
        (lambda folder: (folder / "twin.json").write_text('{"format": 99}'), "Upgrade flowtwin"),
    ],
)
def test_a_damaged_or_newer_twin_gets_a_clear_message(twin, tmp_path, damage, message):
    twin.save(tmp_path / "twin")
    damage(tmp_path / "twin")
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.Twin.load(tmp_path / "twin")
