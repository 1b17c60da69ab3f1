"""Brings a later log, and a later roster, into a twin's own terms.

Each file is read by itself, so one export may spell an activity in capitals, or hold one odd cell that turns a column
of numbers into text. Unless those are matched to what the twin learned, it would quietly see other patients.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Ints
from flowtwin.clock import HOUR
from flowtwin.errors import InputError, listing
from flowtwin.logs import EventLog
from flowtwin.logs.names import folded
from flowtwin.privacy import LEAST_GROUP, OTHER, common_values
from flowtwin.selection import label
from flowtwin.simulation.model import Model
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.roster import Roster
from flowtwin.state.attributes import MISSING, Attribute
from flowtwin.twin.rare_activities import cases_by_activity, pool_activities, pool_by_activity
from flowtwin.twin.twin import Twin

MOST_UNKNOWN_SHARE = 0.2  # of cases. More are another way of writing the values, and not a few new ones.
RARE_SHARE = 0.01  # of cases. An activity that was too rare to name can have more than a few in a longer log.


def conform(log: EventLog, twin: Twin) -> tuple[EventLog, list[str]]:
    """The log with the twin's spellings and kinds of attribute, and notes on what could not be matched."""
    spelling = {folded(name): name for name in twin.current.activities}
    notes = _clock_notes(log, twin)
    activity = log.events["activity"].cat.rename_categories(lambda name: spelling.get(folded(name), name))
    columns = {folded(name): name for name in log.attributes}
    attributes = {}
    typical = twin.current.arrivals.typical_classes()
    for attribute, usual in zip(twin.current.encoder.attributes, typical.T, strict=True):
        if folded(attribute.name) not in columns:
            raise InputError(f'{log.source} was read without the attribute "{attribute.name}". Use `twin.options`.')
        given = log.attributes[columns[folded(attribute.name)]]
        attributes[attribute.name] = _as_kind_of(attribute, given)
        notes += _unknown_notes(attribute, given, attributes[attribute.name], usual, log.source)
    table = pd.DataFrame(attributes, index=log.attributes.index)
    log = replace(log, events=log.events.assign(activity=activity), attributes=table, options=twin.options)
    return _with_rare_activities_pooled(log, twin), notes


def _with_rare_activities_pooled(log: EventLog, twin: Twin) -> EventLog:
    known = twin.current.activities
    least = max(LEAST_GROUP, RARE_SHARE * len(log.cases)) if OTHER in known else LEAST_GROUP
    counted = zip(log.activities, cases_by_activity(log), strict=True)
    rare = [name for name, cases in counted if cases < least and name not in known]
    return pool_activities(log, rare, known, pool_by_activity(twin.roster))


def _unknown_notes(attribute: Attribute, given: pd.Series, matched: pd.Series, usual: Ints, source: str) -> list[str]:
    """Many unknown values are refused, unless as many of the twin's own cases, `usual`, have no named one."""
    pooled = OTHER in (attribute.values or ())
    unnamed = [MISSING, attribute.classes - 1] if pooled else [MISSING]
    nameless = np.isin(attribute.codes(matched), unnamed)
    unknown = given[given.notna() & nameless]
    named = common_values(unknown)
    values = listing(named, 5) if named else f"each of fewer than {LEAST_GROUP} cases"
    count = f"{len(unknown):,}" if len(unknown) >= LEAST_GROUP else "A few"
    found = f'{count} cases have a "{attribute.name}" that the twin does not know: {values}'
    excess = nameless.mean() - np.isin(usual, unnamed).mean()
    if len(unknown) > MOST_UNKNOWN_SHARE * len(given) and excess > MOST_UNKNOWN_SHARE:
        raise InputError(f"{source}: {found}. Write the values as its own log did, or fit it again.")
    fate = f'"{OTHER}"' if pooled else "missing"
    return [f"{found}. Theirs counts as {fate}."] if len(unknown) else []


def _as_kind_of(attribute: Attribute, column: pd.Series) -> pd.Series:
    if not (attribute.values and isinstance(attribute.values[0], str)):
        return pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    spelling = {folded(label(value)): value for value in attribute.values}
    pool = spelling.get(folded(OTHER))
    matched = column.astype(object).map(lambda value: spelling.get(folded(label(value)), pool), na_action="ignore")
    return matched.astype(pd.CategoricalDtype(attribute.values))


def measured_alike(model: Model, log: EventLog) -> tuple[Model, EventLog, list[str]]:
    """TPIA ends at a start only if both this log and the twin's own record one."""
    in_log = Recording.learn(log, np.empty((len(log.cases), 0))).start_share
    in_twin = model.recording.start_share
    if bool(in_log) == bool(in_twin):
        return model, log, []
    model = replace(model, recording=Recording())
    log = replace(log, cases=log.cases.assign(shows_start=False))
    lacking = "This log does not record" if in_twin else "The twin has not learned"
    return model, log, [f"{lacking} when being seen starts, so here both times to be seen end at its completion."]


def _clock_notes(log: EventLog, twin: Twin) -> list[str]:
    """Shifts and arrival rates follow the local clock, so an export in another one would move them."""
    known = twin.record.utc_offsets
    offsets = log.clock.offsets
    if not log.clock.aware or twin.options.timezone:
        return []
    if not known:
        return ["This log has offsets from UTC, and the twin's had none. Its clock is taken to be the local one."]
    if np.abs(np.subtract.outer(known, offsets)).min() > HOUR:
        log_hours = offsets[0] / HOUR
        twin_hours = known[0] / HOUR
        raise InputError(
            f"{log.source} is at UTC{log_hours:+g}, but the twin's log was at UTC{twin_hours:+g}. "
            "Export it in local time, or fit the twin with --timezone."
        )
    return []


def restaffed(model: Model, roster: Roster | None) -> Model:
    """The model with another roster for some or all of its pools."""
    staffing = model.staffing
    if roster is None:
        return model
    if staffing is None:
        raise InputError(f"{roster.source} cannot be used, as this twin was fitted without a roster. Leave it out.")
    given = {folded(pool.name): pool for pool in roster.pools}
    queues = []
    known = [queue.name for queue in staffing.queues]
    folded_known = set(map(folded, known))
    strange = [pool.name for pool in roster.pools if folded(pool.name) not in folded_known]
    if strange and not given.keys() >= folded_known:
        raise InputError(
            f"{roster.source} has {listing(strange)}, but the twin's pools are {listing(known)}. Use those."
        )
    for queue in staffing.queues:
        own = queue.roster
        pool = given.get(folded(queue.name), queue.roster)
        if not set(own.activities) <= set(pool.activities):
            raise InputError(
                f'{roster.source}: the pool "{own.name}" must serve {listing(own.activities)}, as in the twin.'
            )
        pool = replace(pool, name=own.name, activities=own.activities, held_until=own.held_until, inferred=own.inferred)
        if pool.cost is None:
            costs = {group.where: group.cost for group in own.groups}
            reserved = tuple(replace(group, cost=costs.get(group.where, own.cost)) for group in pool.reserved)
            pool = replace(pool, cost=own.cost, reserved=reserved)
        queues.append(replace(queue, roster=pool))
    return replace(model, staffing=replace(staffing, queues=tuple(queues)))
