"""The invented department as many hospitals export it: a row per visit, in which tests leave no stamp."""

import pandas as pd

from flowtwin.demo.department import ATTRIBUTES, LEFT, ROOMED, SEEN
from flowtwin.logs import LogOptions

# The column of each activity that has one. A physician's last contact, of either kind, ends at `decided`.
COLUMNS = {"Arrival": "arrived", "Triage": "triaged", ROOMED: "roomed", SEEN: "seen", "Reassessment": "decided"}
LWBS = "LWBS"
VISIT_OPTIONS = LogOptions(
    steps=(*COLUMNS.values(), "departed"),
    ending="disposition",
    starts=("seen",),
    seen=("seen",),
    left=(LWBS,),
    attributes=tuple(ATTRIBUTES),
)


def visit_rows(events: pd.DataFrame) -> pd.DataFrame:
    """What `Department.simulate` gave, as a row per visit. `seen` is a start, and all other times are completions.

    A department without beds leaves `roomed` empty.
    """
    last = events.drop_duplicates("case_id", keep="last").set_index("case_id").sort_index()
    starts = events.pivot(index="case_id", columns="activity", values="start")
    ends = events.pivot(index="case_id", columns="activity", values="timestamp")
    rows = ends.reindex(columns=list(COLUMNS)).astype(events["timestamp"].dtype).rename(columns=COLUMNS)
    rows["decided"] = rows["decided"].fillna(rows["seen"])
    rows["seen"] = starts.get(SEEN, rows["seen"])
    rows["departed"] = last["timestamp"]
    rows["disposition"] = last["activity"].replace(LEFT, LWBS)
    return rows.join(last[[*ATTRIBUTES, "returned_72h"]]).rename_axis("visit_id").reset_index()


def visit_roster(roster: pd.DataFrame) -> pd.DataFrame:
    """What `Department.roster` gave, in the names of those rows. It lacks imaging, which they do not show."""
    shown = roster[roster["pool"] != "imaging"].reset_index(drop=True)
    return shown.assign(activities=["|".join(COLUMNS[name] for name in own.split("|")) for own in shown["activities"]])
