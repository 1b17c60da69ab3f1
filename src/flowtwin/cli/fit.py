"""`flowtwin fit`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flowtwin.cli.flags import Jobs, LogFile, RosterFile, Seed, examples
from flowtwin.cli.log_flags import LogFlags, with_log_flags
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import bullets, say
from flowtwin.errors import InputError, listing, within
from flowtwin.shell import command_line

if TYPE_CHECKING:
    from flowtwin.policies import Learner
    from flowtwin.staffing.roster import Roster
    from flowtwin.twin.twin import Twin

EXAMPLES = examples(
    "flowtwin fit visits.csv --seen Assessment --attributes acuity,age --out twin",
    "flowtwin fit visits.csv --roster roster.csv --turnaround physicians=4 --out twin",
    "flowtwin fit visits.xlsx --steps arrived,triaged,seen,left --policy lstm --out twin",
)
MOST_TURNAROUND_MINUTES = 1440

Holdout = Annotated[float, Option(metavar="SHARE", help="The share of the latest cases that is kept for validation.")]
Device = Annotated[str | None, Option(metavar="NAME", help="Where a neural policy trains: cpu (the default) or cuda.")]
Turnaround = Annotated[
    list[str] | None,
    Option(metavar="POOL=MINUTES", help="How long staff stay busy after a step. Estimated unless given. Repeatable."),
]


@with_log_flags
def fit(
    log: LogFile,
    flags: LogFlags,
    out: Annotated[Path, Option(metavar="TWIN", help="The folder to save the twin in.")],
    roster: RosterFile = None,
    policy: Annotated[str, Option(metavar="NAME", help="lstm, pf-lstm or markov-rsf.")] = "lstm",
    holdout: Holdout = 0.2,
    seed: Seed = 0,
    tune: Annotated[float, Option(metavar="MINUTES", help="Search this long for the policy's settings.")] = 0,
    device: Device = None,
    turnaround: Turnaround = None,
    jobs: Jobs = None,
) -> None:
    """Learn a twin from a log.

    It learns from the earlier cases, is scored on the latest ones, and then learns from all. Questions about staff
    need a --roster.
    """
    from flowtwin.cli.safekeeping import rescuing, room_reserved
    from flowtwin.output import check_output
    from flowtwin.simulation.execution import Workers
    from flowtwin.twin import fitting
    from flowtwin.twin.saved.folder import FILES

    check_output(out, FILES, "twin")
    learner = chosen_learner(policy, device)
    workers = Workers(jobs)
    with room_reserved(out), shown_progress() as progress:
        events = flags.read(log, progress)
        staff = with_turnarounds(fitting.as_roster(roster, events), turnaround or ())
        twin = fitting.fit(
            events, staff, learner, holdout=holdout, seed=seed, tune_minutes=tune, workers=workers, progress=progress
        )
    with rescuing(twin.save, "twin", out):
        twin.save(out)
    _show(twin, out)


def chosen_learner(policy: str, device: str | None) -> "Learner":
    from pydantic import ValidationError

    from flowtwin.policies import check_trainable, learner_named

    try:
        learner = learner_named(policy, **({} if device is None else {"device": device}))
    except ValidationError as error:
        problem = error.errors()[0]
        flag = f"--{problem['loc'][0]}".replace("_", "-")
        raise InputError(f'{flag} does not suit the policy "{policy}" ({problem["msg"]}). Leave it out.') from None
    check_trainable(learner)
    return learner


def with_turnarounds(roster: "Roster | None", typed: Sequence[str]) -> "Roster | None":
    """The roster, with each `POOL=MINUTES` set on its pool."""
    from flowtwin.logs.names import folded

    if not typed:
        return roster
    if roster is None:
        raise InputError("--turnaround belongs to a pool of a roster. Give the roster with --roster.")
    pools = {folded(pool.name): pool for pool in roster.pools}
    for name, minutes in map(_turnaround, typed):
        if folded(name) not in pools:
            known = listing(pool.name for pool in roster.pools)
            raise InputError(f'--turnaround names the pool "{name}", but {roster.source} has {known}.')
        pools[folded(name)] = replace(pools[folded(name)], turnaround=minutes)
    return replace(roster, pools=tuple(pools.values()))


def _turnaround(typed: str) -> tuple[str, float]:
    name, equals, number = typed.rpartition("=")
    try:
        minutes = float(number if equals else "")
    except ValueError:
        raise InputError(f'--turnaround is "{typed}". Write a pool and its minutes, like "physicians=4".') from None
    within(f'--turnaround of "{name}"', minutes, 0, MOST_TURNAROUND_MINUTES)
    return name, minutes


def _show(twin: "Twin", out: Path) -> None:
    from flowtwin.cli.summaries import show_table, show_validation
    from flowtwin.report.result_tables import pools_table

    record = twin.record
    say(f"Fitted {twin.learner.name} to {record.cases:,} cases of {record.source}.")
    if twin.roster:
        show_table(pools_table(record.pools, twin.roster))
    show_validation(twin.validation)
    bullets("Notes", record.notes)
    say(f"\nTwin: {out}\nNext, see why it is slow, ask it a question, or try changes by hand:")
    say(command_line(["flowtwin", "explain", out, "--out", "why"]))
    say(command_line(["flowtwin", "run", out, "SCENARIO.toml", "--out", "results"]))
    say(command_line(["flowtwin", "explore", out]))
