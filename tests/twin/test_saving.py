import json
import shutil
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import flowtwin
from flowtwin import storage
from flowtwin.engine.shifts import Shifts
from flowtwin.simulation.recording import Recording, WorkShare
from flowtwin.state.timetable import Timetable, WorkClock

# Never write these folders again: add some for each new format.
RELEASED = Path(__file__).parent / "released"
REPLICATIONS = 12


def released(pattern):
    return pytest.mark.parametrize("folder", sorted(RELEASED.glob(pattern)), ids=lambda folder: folder.name)


def document_of(folder):
    return json.loads((folder / "twin.json").read_text())


@released("*")
def test_a_released_twin_gives_its_answers_within_noise(folder):
    """`answers.json` is by the release that saved the twin, from many replications."""
    answers = json.loads((folder / "answers.json").read_text())
    scenarios = [flowtwin.Scenario(name, **tables) for name, tables in answers["scenarios"].items()]
    twin = flowtwin.Twin.load(folder)
    study = flowtwin.run(twin, scenarios, **answers["design"], replications=REPLICATIONS, workers=flowtwin.Workers(1))
    baseline, *others = study.scenarios
    compared = [(baseline.kpis, answers["baseline"])]
    compared += [(each.kpis - baseline.kpis, answers["changes"][each.scenario.name]) for each in others]
    both_errors = np.sqrt(1 + answers["replications"] / REPLICATIONS)
    for runs, figures in compared:
        for kpi, figure in figures.items():
            noise = figure["standard_error"] * both_errors
            assert runs[kpi].mean() == pytest.approx(figure["mean"], abs=3.5 * noise), kpi


@released("*")
def test_a_twin_that_was_saved_without_variants_still_has_an_error_of_its_fit(folder):
    study = flowtwin.run(flowtwin.Twin.load(folder), days=2, replications=2, workers=flowtwin.Workers(1))
    baseline = study.scenarios[0]
    assert baseline.reach("los_mean").fit > 0.02 * baseline.kpis["los_mean"].mean()


def leaves(value, arrays):
    """Every array, number and word of a part of twin.json."""
    if isinstance(value, dict) and set(value) == {"$array"}:
        array = arrays[value["$array"]]
        return {(array.dtype.str, array.shape, array.tobytes())}
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return set().union(*(leaves(item, arrays) for item in items))
    return {value}


@released("format-1-*")
def test_a_migrated_twin_is_whole(folder, tmp_path):
    flowtwin.Twin.load(folder).save(tmp_path)
    old = document_of(folder)["twin"]
    new = document_of(tmp_path)["twin"]
    for side in ("observed", "simulated") if old["validation"] else ():
        for pooled in ("classes", "by_class", "routes"):
            del old["validation"][side][pooled]
    pairs = [(old, new), *zip(old["models"], (new["current"], new["earlier"]), strict=False)]
    old_arrays = load_file(folder / "twin.safetensors")
    new_arrays = load_file(tmp_path / "twin.safetensors")
    for before, after in pairs:
        assert leaves(before, old_arrays) <= leaves([after, new["log_options"]], new_arrays)
    assert document_of(tmp_path)["format"] == 2


def test_migration_fills_in_what_format_1_lacks_and_pools_its_small_groups():
    folder = RELEASED / "format-1-pf-lstm-roster"
    twin = flowtwin.Twin.load(folder)
    assert [queue.usual_wait for queue in twin.current.queues] == pytest.approx([1.29, 16.58, 8.84], abs=0.01)
    assert twin.current.recording == Recording()
    observed = twin.validation.observed
    key = document_of(folder)["twin"]["validation"]["observed"]["by_class"]["acuity"]["$array"]
    before = load_file(folder / "twin.safetensors")[key]
    after = observed.by_class["acuity"]
    assert after[:, 0] @ after[:, 2] == pytest.approx(before[:, 0] @ before[:, 2])
    assert after[:, 4].sum() == pytest.approx(1 - observed.kpis["left_share"])
    for shares in (after[:, 0], observed.routes[observed.routes > 0]):
        assert (shares * twin.validation.cases).round().min() >= 5


def fields_of(value, arrays, path=()):
    """The path and the leaves of each field."""
    if isinstance(value, dict | list) and "$array" not in value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from fields_of(item, arrays, (*path, key))
    else:
        yield path, leaves(value, arrays)


@released("format-2-*")
def test_a_twin_of_the_present_format_is_saved_again_with_all_that_it_had(folder, tmp_path):
    flowtwin.Twin.load(folder).save(tmp_path)
    old, new = (
        dict(fields_of(document_of(each)["twin"], load_file(each / "twin.safetensors"))) for each in (folder, tmp_path)
    )
    assert old.items() <= new.items()


def with_every_part(twin):
    """The shared twin has no timetable, no recorded starts and no dated shifts."""
    model = twin.current
    first, *others = model.queues
    dated = Shifts(np.array([0.0, 60.0]), np.array([1, 2]))
    first = replace(first, roster=replace(first.roster, dated=dated, dated_until=120.0, turnaround=2.5))
    share = WorkShare(np.ones(3), np.arange(2.0), np.full((3, 2), 0.5))
    model = replace(
        model,
        staffing=replace(model.staffing, queues=(first, *others)),
        timetable=Timetable(WorkClock(np.ones(168)), {model.activities[0]: WorkClock(np.arange(336.0))}),
        recording=Recording(0.5, ((model.options.seen[0], share),)),
    )
    return replace(twin, current=model)


def test_every_field_in_memory_comes_back(twin, unrostered_twin, tmp_path):
    for fitted in (with_every_part(twin), unrostered_twin):
        fitted.save(tmp_path)
        loaded = flowtwin.Twin.load(tmp_path)
        assert loaded.learner == fitted.learner
        for part in ("record", "validation"):
            assert storage.digest(getattr(loaded, part)) == storage.digest(getattr(fitted, part))
        for back, model in ((loaded.current, fitted.current), (loaded.earlier, fitted.earlier)):
            assert storage.digest(replace(back, policy=None)) == storage.digest(replace(model, policy=None))
            np.testing.assert_equal(dict(back.policy.arrays()), dict(model.policy.arrays()))


def edit(folder, place, value):
    """Set the value at a place in twin.json, whose steps are separated by slashes."""
    document = document_of(folder)
    *steps, last = (int(step) if step.isdigit() else step for step in f"twin/{place}".split("/"))
    reduce(getitem, steps, document)[last] = value
    (folder / "twin.json").write_text(json.dumps(document))


def test_any_edit_is_refused_but_a_new_layout_is_none(twin, tmp_path):
    twin.save(tmp_path)
    saved = tmp_path / "twin.json"
    saved.write_text(json.dumps(json.loads(saved.read_text()), sort_keys=True, indent=4), newline="\r\n")
    assert flowtwin.Twin.load(tmp_path).record.cases == twin.record.cases
    edit(tmp_path, "current/arrivals/daily/sigma", 0.123)
    with pytest.raises(flowtwin.InputError, match=r"twin\.json has been edited"):
        flowtwin.Twin.load(tmp_path)
    document = document_of(tmp_path)
    del document["content_sha256"]
    saved.write_text(json.dumps(document))
    with pytest.raises(flowtwin.InputError, match="has lost its content_sha256"):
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
        (f"{WORKINGS}/staffing/queues/1/turnaround/minutes", -5, "two values"),
        (f"{WORKINGS}/staffing/queues/1/turnaround/minutes", 5, "physicians"),
        (f"{WORKINGS}/staffing/queues/1/hurry/full_at", 0, "full_at"),
        (f"{WORKINGS}/staffing/patience/0/left", "Arrival", "patience"),
        (f"{WORKINGS}/experience/longest_trace", 0, "longest_trace"),
        (f"{WORKINGS}/timetable", [], "list"),
        (f"{WORKINGS}/surprise", 1, "surprise"),
        ("validation/repeated", {"los_mean": 1}, "KPI"),
        ("record/cases", "many", "cases"),
        ("record/learned_until", 1e18, "learned_until"),
        ("record/pools", {}, "pools"),
        ("validation/observed/kpis", {}, "KPI"),
        ("validation/observed/kpis/left_share", 4, "left_share"),
    ],
)
def test_a_twin_without_a_digest_is_refused_if_an_edit_makes_no_sense(tmp_path, place, value, named):
    shutil.copytree(RELEASED / "format-1-pf-lstm-roster", tmp_path, dirs_exist_ok=True)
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
