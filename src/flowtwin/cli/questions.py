"""Reads scenario files and checks them against a saved twin, before the libraries that simulate take seconds to load.

The study checks them again by the same rules. Nothing may be refused here that it would accept.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from flowtwin.errors import InputError
from flowtwin.scenarios import Capacity, Scenario, check_names, read_scenarios
from flowtwin.twin.saved.folder import read_twin
from flowtwin.twin.saved.outlining import outline_of


def study_questions(twin: Path, files: Sequence[Path]) -> list[Scenario]:
    if not files:
        return []
    outline = outline_of(read_twin(twin).twin.current)
    scenarios = _read(files)
    for scenario in scenarios:
        outline.conditions(scenario)
    return scenarios


def real_period_questions(twin: Path, files: Sequence[Path], other_roster: bool) -> list[Scenario]:
    """The moment of a forecast or a replay decides the model and, unless every week is alike, who is on duty."""
    if not files:
        return []
    saved = read_twin(twin).twin
    dated = any(resource.dated for resource in saved.current.resources)
    scenarios = _read(files)
    for scenario in scenarios:
        checkable = _without_staff_numbers(scenario) if other_roster or dated else scenario
        if saved.earlier:
            with suppress(InputError):
                outline_of(saved.earlier).conditions(checkable)
                continue
        outline_of(saved.current).conditions(checkable)
    return scenarios


def _read(files: Sequence[Path]) -> list[Scenario]:
    scenarios = [scenario for file in files for scenario in read_scenarios(file)]
    check_names(scenarios)
    return scenarios


def _without_staff_numbers(scenario: Scenario) -> Scenario:
    """It names the same pools, with a change that any roster allows."""
    harmless = tuple(Capacity(pool=table.pool, servers=1) for table in scenario.capacity)
    return scenario.model_copy(update={"capacity": harmless})
