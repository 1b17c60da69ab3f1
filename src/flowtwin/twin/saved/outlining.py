"""The outline of a saved model, from the schema alone."""

from dataclasses import replace

from flowtwin.engine.shifts import Shifts
from flowtwin.scenarios import Outline
from flowtwin.selection import Selection
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.twin.saved.schema import SavedModel, SavedResource, SavedSelection, SavedServers


def outline_of(model: SavedModel) -> Outline:
    pools = tuple(map(restored_roster, model.resources))
    roster = None if model.roster_source is None else Roster(pools, model.roster_source)
    giving_up = tuple(patience.left for patience in model.patience)
    return Outline(model.activities, model.attributes, roster, giving_up)


def restored_roster(saved: SavedResource) -> PoolRoster:
    return replace(
        _group(saved, saved),
        turnaround=saved.stated_turnaround,
        held_until=saved.held_until,
        reserved=tuple(_group(saved, each) for each in saved.reserved),
        inferred=saved.inferred,
    )


def restored_selections(saved: tuple[SavedSelection, ...]) -> tuple[Selection, ...]:
    return tuple(Selection(**dict(each)) for each in saved)


def _group(pool: SavedResource, saved: SavedServers) -> PoolRoster:
    dated = Shifts(**dict(saved.dated)) if saved.dated else None
    where = restored_selections(saved.where)
    return PoolRoster(pool.name, pool.activities, saved.week, dated, saved.dated_until, where=where, cost=saved.cost)
