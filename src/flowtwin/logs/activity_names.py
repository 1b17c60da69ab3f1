"""The activities that the options name, matched to those that a file has."""

from dataclasses import replace

import pandas as pd

from flowtwin.errors import InputError, listing
from flowtwin.logs.draft import Draft
from flowtwin.logs.names import column_key, folded
from flowtwin.logs.options import LogOptions


def activity_names(draft: Draft, endings: pd.Categorical | None) -> list[str]:
    """All that an option may name: the steps, and the ways in which a visit ends."""
    names = list(draft.columns or draft.steps["activity"].unique().sort_values())
    return names if endings is None else [*names, *endings.categories]


def with_known_activities(
    options: LogOptions, activities: list[str], source: str, later_export: bool, live: bool
) -> LogOptions:
    """The options, with the activities that they name spelled as the file spells them."""
    # The activities of --steps are column names, which match more loosely.
    key = column_key if options.steps else folded
    known = {key(name): name for name in reversed(activities)}

    def spelled(flag: str, names: tuple[str, ...]) -> tuple[str, ...]:
        found = tuple(dict.fromkeys(known[key(name)] for name in names if key(name) in known))
        missing = [name for name in names if key(name) not in known]
        # A period may pass in which nobody leaves unseen, but none in which nobody is seen or ends.
        if missing and not live and not (later_export and (found or flag not in ("--seen", "--end"))):
            raise InputError(f'{source} has no activity "{missing[0]}". Give {flag} one of {listing(activities, 40)}.')
        return found

    seen = spelled("--seen", options.seen)
    left = spelled("--left", options.left)
    if options.steps and key(options.steps[0]) in map(key, options.left):
        raise InputError(f'{source}: "{options.steps[0]}" is the arrival, so it cannot be --left. Name a later column.')
    if both := set(seen) & set(left):
        raise InputError(f"{source}: {listing(sorted(both))} cannot be both --seen and --left. Drop one of the two.")
    if any(len(set(names)) < 2 for names in options.parallel or ()):
        raise InputError(f'{source}: --parallel needs two or more activities, like --parallel "Lab Result,Imaging".')
    return replace(
        options,
        seen=seen,
        left=left,
        end=spelled("--end", options.end),
        starts=spelled("--starts", options.starts),
        parallel=options.parallel and tuple(spelled("--parallel", names) for names in options.parallel),
    )
