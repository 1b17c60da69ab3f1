"""Brings a later log, and a later roster, into a twin's own terms.

Each file is read by itself, so one export may spell an activity in capitals, or hold one odd cell that turns a column
of numbers into text. Unless those are matched to what the twin learned, it would quietly see other patients.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.clock import HOUR
from flowtwin.errors import InputError, listing
from flowtwin.logs import EventLog
from flowtwin.logs.names import folded
from flowtwin.simulation.model import Model
from flowtwin.staffing.roster import Roster
from flowtwin.state.attributes import Attribute, label
from flowtwin.twin.twin import Twin

MOST_UNKNOWN_SHARE = 0.2


def conform(log: EventLog, twin: Twin) -> tuple[EventLog, list[str]]:
    """The log with the twin's spellings and kinds of attribute, and notes on what could not be matched."""
    spelling, notes = {folded(name): name for name in twin.current.activities}, _clock_notes(log, twin)
    activity = log.events["activity"].cat.rename_categories(lambda name: spelling.get(folded(name), name))
    columns, attributes = {folded(name): name for name in log.attributes}, {}
    for attribute in twin.current.workings.encoder.attributes:
        if folded(attribute.name) not in columns:
            raise InputError(f'{log.source} was read without the attribute "{attribute.name}". Use `twin.options`.')
        given = log.attributes[columns[folded(attribute.name)]]
        attributes[attribute.name] = _as_kind_of(attribute, given)
        unknown = given[given.notna() & (attribute.codes(attributes[attribute.name]) < 0)]
        values = listing(unknown.unique(), 5)
        found = f'{len(unknown):,} cases have a "{attribute.name}" that the twin does not know: {values}'
        if len(unknown) > MOST_UNKNOWN_SHARE * len(given):
            raise InputError(f"{log.source}: {found}. Write the values as its own log did, or fit it again.")
        notes += [f"{found}. Theirs counts as missing."] if len(unknown) else []
    table = pd.DataFrame(attributes, index=log.attributes.index)
    return replace(log, events=log.events.assign(activity=activity), attributes=table, options=twin.options), notes


def _as_kind_of(attribute: Attribute, column: pd.Series) -> pd.Series:
    if not (attribute.values and isinstance(attribute.values[0], str)):
        return pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    spelling = {folded(label(value)): value for value in attribute.values}
    matched = column.astype(object).map(lambda value: spelling.get(folded(label(value))), na_action="ignore")
    return matched.astype(pd.CategoricalDtype(attribute.values))


def _clock_notes(log: EventLog, twin: Twin) -> list[str]:
    """Shifts and arrival rates follow the local clock, so an export in another one would move them."""
    known, offsets = twin.record.utc_offsets, log.clock.offsets
    if not log.clock.aware or twin.options.timezone:
        return []
    if not known:
        return ["This log has offsets from UTC, and the twin's had none. Its clock is taken to be the local one."]
    if np.abs(np.subtract.outer(known, offsets)).min() > HOUR:
        raise InputError(
            f"{log.source} is at UTC{offsets[0] / HOUR:+g}, but the twin's log was at UTC{known[0] / HOUR:+g}. "
            "Export it in local time, or fit the twin with --timezone."
        )
    return []


def restaffed(model: Model, roster: Roster | None) -> Model:
    """The model with another roster for some or all of its pools."""
    staffing = model.workings.staffing
    if roster is None:
        return model
    if staffing is None:
        raise InputError(f"{roster.source} cannot be used, as this twin was fitted without a roster. Leave it out.")
    given, queues = {folded(pool.name): pool for pool in roster.pools}, []
    known = [queue.roster.name for queue in staffing.queues]
    complete = given.keys() >= set(map(folded, known))
    if not complete and (
        strange := [pool.name for pool in roster.pools if folded(pool.name) not in map(folded, known)]
    ):
        raise InputError(
            f"{roster.source} has {listing(strange)}, but the twin's pools are {listing(known)}. Use those."
        )
    for queue in staffing.queues:
        own, pool = queue.roster, given.get(folded(queue.roster.name), queue.roster)
        if not set(own.activities) <= set(pool.activities):
            raise InputError(
                f'{roster.source}: the pool "{own.name}" must serve {listing(own.activities)}, as in the twin.'
            )
        queues.append(replace(queue, roster=replace(pool, name=own.name, activities=own.activities)))
    return replace(model, workings=replace(model.workings, staffing=replace(staffing, queues=tuple(queues))))
