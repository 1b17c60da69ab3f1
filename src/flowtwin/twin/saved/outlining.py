"""The outline of a saved model, from the schema alone."""

from flowtwin.scenarios import Outline
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.twin.saved.schema import SavedModel


def outline_of(model: SavedModel) -> Outline:
    """Its roster is the typical week, which is what scenarios change."""
    pools = tuple(PoolRoster(each.name, each.activities, each.week) for each in model.resources)
    roster = None if model.roster_source is None else Roster(pools, model.roster_source)
    giving_up = tuple(patience.left for patience in model.patience)
    return Outline(model.activities, model.attributes, roster, giving_up)
