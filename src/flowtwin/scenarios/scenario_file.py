"""Scenario files: TOML, as any editor saves it."""

import tomllib
from contextlib import suppress
from pathlib import Path

import tomlkit

from flowtwin.errors import InputError
from flowtwin.logs.files import as_utf8, read_bytes
from flowtwin.scenarios.changes import TABLES, Change
from flowtwin.scenarios.scenario import Scenario, unknown_key
from flowtwin.scenarios.sweep import sweep

MOST_BYTES = 100_000


def read_scenario(path: str | Path) -> Scenario:
    """The one scenario in a TOML file."""
    first, *others = read_scenarios(path)
    if others:
        raise InputError(f"{path} is a sweep of {len(others) + 1} scenarios. Read it with `read_scenarios`.")
    return first


def read_scenarios(path: str | Path) -> list[Scenario]:
    """The scenario or sweep in a TOML file, named after the file. `resolve` checks its pools and activities."""
    path = Path(path)
    data = read_bytes(path)
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is over {MOST_BYTES:,} bytes, which is too long for a scenario. Name a TOML file.")
    # Text pasted from a mail or a web page brings no-break spaces, which look like spaces but are not TOML.
    lines = as_utf8(data, str(path)).decode().replace("\u00a0", " ").splitlines()
    try:
        fields = tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Put text in straight quotes, as in hours = "12:00-20:00", '
            "write numbers like 1.2, and start each change with a line such as [[arrivals]]."
        ) from None
    for key in fields:
        if key not in ("description", *TABLES):
            raise InputError(f"{path}: {unknown_key(key)}")
    # An empty file may be a failed save, which must not read as a change that has no effect.
    fields = fields or {"description": "This file is empty, so nothing changes."}
    return sweep(path.stem if path.suffix.lower() == ".toml" else path.name, source=str(path), **fields)


def write_scenario(scenario: Scenario, path: str | Path) -> None:
    """As a TOML file, which takes the place of any other whole or not at all. Its name becomes the scenario's."""
    path = Path(path)
    fields = scenario.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
    for table in (table for kind in TABLES for table in fields.get(kind, ())):
        for key in [key for key in table if key in Change.model_fields]:  # What changes reads better before when.
            table[key] = table.pop(key)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_text(tomlkit.dumps(fields), encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise InputError(f"{path} cannot be written ({error.strerror}).") from error
