"""The scenarios that are kept: a folder of ordinary scenario files, which `flowtwin run` takes as they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flowtwin.api import Dials, FieldErrors, InputError, Scenario, check_names, read_scenario, write_scenario

MOST_KEPT = 12
MOST_NAME_LETTERS = 40
TAKEN = "That name is taken. Choose another."
# Windows is the strictest of the systems to which a file may be sent.
_NOT_IN_A_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f\ud800-\udfff]|^\.|\.$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Kept:
    """A file with its `scenario`, and the `setting` of the dials if they can give it, or else with its `fault`."""

    path: Path
    scenario: Scenario | None = None
    setting: dict[str, str] | None = None
    fault: str = ""

    @property
    def name(self) -> str:
        return self.path.stem


def scenarios_of(contents: Sequence[Kept]) -> list[Scenario]:
    return [kept.scenario for kept in contents if kept.scenario]


@dataclass(frozen=True)
class Shelf:
    """The folder is read anew each time, so that files may also be added or changed by hand."""

    folder: Path
    dials: Dials

    def contents(self) -> list[Kept]:
        """A file that cannot stand beside those before it gets the fault, so that they are still compared."""
        paths = self._paths()
        contents: list[Kept] = []
        for path in paths[:MOST_KEPT]:
            contents.append(self._read(path, beside=scenarios_of(contents)))
        too_many = f"Only {MOST_KEPT} scenarios are shown side by side. Remove some."
        return contents + [Kept(path, fault=too_many) for path in paths[MOST_KEPT:]]

    def find(self, name: str) -> Kept | None:
        """Whatever its letter case, which some file systems ignore."""
        return next((self._read(path) for path in self._paths() if path.stem.casefold() == name.casefold()), None)

    def keep(self, name: str, typed: dict[str, str], replacing: str = "") -> str:
        """Only the scenario that was opened, `replacing`, is written over. Returns the name as it is kept."""
        name = " ".join(name.split())
        earlier = self.find(name)
        is_opened = bool(earlier and earlier.name == replacing and earlier.setting is not None)
        if fault := self._fault_of(name, is_taken=bool(earlier), is_opened=is_opened):
            raise FieldErrors({"name": fault})
        scenario = self.dials.scenario(name, typed)
        if not any(scenario.tables):
            raise FieldErrors({"name": "Nothing is changed yet, so there is nothing to keep."})
        try:
            check_names([*(each for each in scenarios_of(self.contents()) if each.name != replacing), scenario])
        except InputError:
            raise FieldErrors({"name": TAKEN}) from None
        path = earlier.path if earlier else self.folder / f"{name}.toml"
        try:
            write_scenario(scenario, path)
        except InputError as error:
            raise FieldErrors({"name": f"{error} Start flowtwin explore with --keep and another folder."}) from None
        return path.stem

    def remove(self, kept: Kept) -> None:
        try:
            kept.path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{kept.path} cannot be removed ({error.strerror}).") from None

    def _fault_of(self, name: str, is_taken: bool, is_opened: bool) -> str:
        if not 0 < len(name) <= MOST_NAME_LETTERS:
            return f"Give it a name, of up to {MOST_NAME_LETTERS} letters."
        if _NOT_IN_A_NAME.search(name):
            return 'A name cannot hold \\ / : * ? " < > |, or begin or end with a full stop.'
        if _RESERVED.fullmatch(name) or (is_taken and not is_opened):
            return TAKEN
        if not is_taken and len(self._paths()) >= MOST_KEPT:
            return f"There is room for {MOST_KEPT} scenarios. Remove one first."
        return ""

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.toml"))

    def _read(self, path: Path, beside: Sequence[Scenario] = ()) -> Kept:
        try:
            scenario = read_scenario(path)
            check_names([*beside, scenario])
            self.dials.twin.conditions(scenario)
        except InputError as error:
            return Kept(path, fault=str(error))
        return Kept(path, scenario, self.dials.setting(scenario))
