"""What was learned of a pool beyond its roster, in sentences."""

from collections.abc import Iterator

from flowtwin.errors import listing
from flowtwin.staffing.recovered_pool import RecoveredPool
from flowtwin.staffing.roster import PoolRoster


def learned_of(pool: RecoveredPool) -> Iterator[str]:
    roster = pool.direct.pool.roster
    if roster.inferred:
        yield _inferred(roster)
    if pool.at_once:
        classes = " or ".join(map(str, pool.at_once))
        where = "they have places of their own" if pool.apart else "they are taken beyond the count if need be"
        yield f'Cases with {classes} do not wait for "{roster.name}": {where}.'
    if corridor := pool.calibration.figures.corridor:
        yield (
            f'Places beyond the count of "{roster.name}" seem to be used under pressure: up to {len(corridor)}, and '
            f"the first from a queue of {corridor[0]}. They stay in use in every scenario."
        )
    if pool.calibration.figures.work:
        findings = pool.findings
        yield (
            f'The log does not show how long "{roster.name}" work. The waits that they cause imply about '
            f"{findings.service_mean + findings.turnaround:.0f} minutes for each contact, notes included."
        )


def _inferred(roster: PoolRoster) -> str:
    fewest, most = roster.week.min(), roster.week.max()
    servers = f"{fewest}" if fewest == most else f"{fewest} to {most}"
    activities = listing(roster.activities)
    shown = (
        f"no more than {servers} cases are ever between {activities} and the end of the visit"
        if roster.is_held
        else f"steps of {activities} level off as if there were {servers} staff"
    )
    return (
        f"The roster leaves out a limit that the log shows: {shown}. The twin has it as the inferred pool "
        f'"{roster.name}", which a scenario can change. Add the true numbers to the roster if you can.'
    )
