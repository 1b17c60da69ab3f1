"""Format 1 to format 2, on plain dicts.

Format 1 has no digest of its JSON, and says some things twice. Where the two differ, it has been edited.
"""

from typing import Any

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.twin.saved.schema import MOST_MINUTES, SavedTwin, require

Fields = dict[str, Any]
SURELY_LEARNED = 20  # cases: with fewer, all of them can lie in the end of the log, which is not learned from


def from_format_1(twin: Fields) -> Fields:
    """Fields that are not named here pass through, so the schema refuses any that is unknown."""
    pools = twin["record"]["pools"]
    options = [model["workings"]["options"] for model in twin["models"]]
    require(len(options) <= 2, '"models" has more than two')
    require(options[0] == options[-1], 'its two models differ in their "options"')
    models = [_model(model, pools) for model in twin["models"]]
    return _without(twin, "policy", "settings", "models") | {
        "learner": {"name": twin["policy"], "settings": twin["settings"]},
        "log_options": options[0],
        "current": models[0],
        "earlier": models[1] if len(models) > 1 else None,
        "validation": twin["validation"] and _validation(twin["validation"]),
    }


def _without(fields: Fields, *names: str) -> Fields:
    return {name: fields[name] for name in fields if name not in names}


def _model(model: Fields, pools: Fields) -> Fields:
    old = model["workings"]
    encoder = old["encoder"]
    attributes = encoder["attributes"]
    staffing = old["staffing"] or {"source": None, "queues": [], "patience": []}
    for own, other in zip(attributes, old["arrivals"]["attributes"], strict=True):
        require(own == other, f'its two lists of "attributes" differ in "{own["name"]}"')
    return _without(old, "options", "encoder", "calibration", "staffing", "experience") | {
        "activities": encoder["activities"],
        "attributes": attributes,
        "features": _without(encoder, "activities", "attributes"),
        # Its profiles have a column for every attribute, so none is left to be drawn by links.
        "arrivals": _without(old["arrivals"], "attributes") | {"links": []},
        "corrections": old["calibration"],
        "timetable": _timetable(old["timetable"]),
        "roster_source": staffing["source"],
        "resources": [_resource(queue, pools) for queue in staffing["queues"]],
        "patience": [_patience(patience, attributes) for patience in staffing["patience"]],
        "observed": old["experience"],
        "recording": {"start_share": 0.0, "work": []},
        "policy": model["arrays"],
    }


def _timetable(timetable: Fields) -> Fields:
    opening = timetable["opening"]
    rounds = dict(timetable["rounds"])
    return {"opening": opening and opening["speed"], "rounds": {name: rounds[name]["speed"] for name in rounds}}


def _resource(queue: Fields, pools: Fields) -> Fields:
    roster = queue["roster"]
    require(roster["name"] in pools, '"pools" does not fit the roster')
    added = {"stated_turnaround": roster["turnaround"], "usual_wait": pools[roster["name"]]["wait_mean"]}
    return _without(roster, "turnaround") | _without(queue, "roster") | added


def _patience(patience: Fields, attributes: list[Fields]) -> Fields:
    attribute = patience["attribute"]
    require(attribute in (None, *attributes), '"patience" has an unknown attribute')
    return patience | {"attribute": attribute and attribute["name"]}


def _validation(validation: Fields) -> Fields:
    profiles = {side: _profile(validation[side]) for side in ("observed", "simulated")}
    return _without(validation, "drift", "profiles") | profiles


def _profile(profile: Fields) -> Fields:
    tables = dict(profile["by_class"])
    return profile | {"by_class": {name: _with_seen_share(rows) for name, rows in tables.items()}}


def _with_seen_share(rows: Floats) -> Floats:
    """Format 1 does not say how many of a class were seen. All who did not leave are taken to have been."""
    share, _tpia, _los, left = np.transpose(rows)
    return np.column_stack([rows, np.nan_to_num(share * (1 - left))])


def check_record(twin: SavedTwin) -> None:
    """Refuse a migrated twin whose record contradicts its models. In later formats the digest shows such an edit."""
    record = twin.record
    resources = {resource.name: resource for resource in twin.current.resources}
    require(record.pools.keys() == resources.keys(), '"pools" does not fit the roster')
    for name, pool in record.pools.items():
        simulated = (resources[name].turnaround.minutes, resources[name].hurry.most)
        require((pool.turnaround, pool.hurry) == simulated, f'"{name}" has two values for its turnaround or hurry')
    _check_marked_activities(twin)
    if twin.earlier:
        held_out_minutes = record.learned_until - record.held_out_after
        require(0 <= held_out_minutes <= MOST_MINUTES, '"held_out_after" is not within the log')
        as_current = [name for name in twin.current.activities if name in twin.earlier.activities]
        as_earlier = [name for name in twin.earlier.activities if name in twin.current.activities]
        require(as_current == as_earlier, 'its two models differ in the order of their "activities"')


def _check_marked_activities(twin: SavedTwin) -> None:
    options = twin.log_options
    kpis = twin.record.whole_log_kpis
    known = set(twin.current.activities)
    require(bool(options.seen) == ("tpia_mean" in kpis), '"seen" does not fit its KPIs')
    require(not options.seen or known & set(options.seen), '"seen" names no activity of the twin')
    if kpis["left_share"] * twin.record.cases >= SURELY_LEARNED:
        require(known & set(options.left), '"left" names no activity of the twin')
