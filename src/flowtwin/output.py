"""Output folders that are published whole or not at all, and that never cost the user a file of their own."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from flowtwin.errors import InputError
from flowtwin.locking import check_writable, explained, locked, remove_if_empty, staging_folder

MANIFEST = ".flowtwin.json"
REPORT = "report.html"


@dataclass(frozen=True)
class _ManifestEntry:
    """The kind of output that a file belongs to, and its digest: two of them while it is being replaced."""

    kind: str
    sha256: list[str]


def check_output(path: str | Path, names: Iterable[str] = (), kind: str | None = None) -> None:
    """Refuse a folder that these files could not be published to, and leave no trace.

    Names are relative paths, and one with no suffix is a folder. With `kind`, files of other kinds are in the way too.
    """
    folder = Path(path)
    check_writable(folder)
    with explained(folder):
        written = _read_manifest(folder)
        for name in names:
            if PurePosixPath(name).suffix or not (folder / name).is_dir():
                _check_free(folder, name, written, kind)


@contextmanager
def output_folder(path: str | Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder to write to. If the block succeeds, its files move to `path`.

    They replace all that earlier output of the same `kind` ("twin", "run") left there. Files of other kinds always
    stay, and so does a file that flowtwin did not write, or that has since been edited.
    """
    folder = Path(path)
    check_output(folder)
    with locked(folder), staging_folder(folder) as work:
        with explained(folder):
            (work / "new").mkdir()
        yield work / "new"
        with explained(folder):
            _publish(work, folder, kind)


def _publish(work: Path, folder: Path, kind: str) -> None:
    new = _staged(work / "new", kind)
    kinds = {kind, *(entry.kind for entry in new.values())}
    old = _read_manifest(folder)
    for name, entry in new.items():
        _check_free(folder, name, old, entry.kind)
    replaced = [name for name, entry in old.items() if name in new or entry.kind in kinds]
    outgoing = [name for name in replaced if _intact(folder, name, old[name])]
    kept = {name: entry for name, entry in old.items() if entry.kind not in kinds}
    either = {}
    for name in new.keys() & old.keys():
        digests = new[name].sha256 + old[name].sha256
        either[name] = _ManifestEntry(new[name].kind, digests)

    with ExitStack() as undo:
        undo.callback(_write_manifest, work, folder, old)
        # A process that is killed cannot undo. With both versions on record, the next one can still replace them.
        _write_manifest(work, folder, old | new | either)
        for name in outgoing:
            _move(folder / name, work / "old" / name, undo)
        for name in new:
            _move(work / "new" / name, folder / name, undo)
        _write_manifest(work, folder, kept | new)
        undo.pop_all()
    emptied = {parent for name in outgoing for parent in Path(name).parents[:-1]}
    for subfolder in sorted(emptied, reverse=True):
        remove_if_empty(folder / subfolder)


def _staged(staging: Path, kind: str) -> dict[str, _ManifestEntry]:
    entries = {}
    for file in sorted(staging.rglob("*")):
        if file.is_file():
            name = file.relative_to(staging).as_posix()
            entries[name] = _ManifestEntry(kind, [_digest(file)])
    if entries.pop(MANIFEST, None):  # The staging folder was itself published to, as when a twin is saved in it.
        for name, entry in _read_manifest(staging).items():
            if _intact(staging, name, entry):
                entries[name] = entry
    return entries


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # The way back is noted first, since an interrupt may come between any two lines.
    undo.callback(lambda: None if source.exists() else target.replace(source))
    source.replace(target)


def _check_free(folder: Path, name: str, written: dict[str, _ManifestEntry], kind: str | None) -> None:
    for parent in Path(name).parents[:-1]:
        if os.path.lexists(folder / parent) and not (folder / parent).is_dir():
            raise InputError(
                f"{folder / parent} is in the way of a folder of that name. Move it, or give another --out."
            )
    if not os.path.lexists(folder / name):
        return
    if name not in written:
        cause = "flowtwin did not write it"
    elif not _intact(folder, name, written[name]):
        cause = "it has been changed since flowtwin wrote it"
    elif kind not in (None, written[name].kind):
        raise InputError(
            f'{folder / name} would be overwritten, but it is part of other output ("{written[name].kind}"). '
            "Give another --out."
        )
    else:
        return
    raise InputError(f"{folder / name} would be overwritten, but {cause}. Move it, or give another --out.")


def _intact(folder: Path, name: str, entry: _ManifestEntry) -> bool:
    """Whether the file is as flowtwin wrote it. A manifest may come from a colleague, so it has no say outside."""
    file = folder / name
    return file.resolve() == folder.resolve() / name and file.is_file() and _digest(file) in entry.sha256


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read_manifest(folder: Path) -> dict[str, _ManifestEntry]:
    file = folder / MANIFEST
    if not file.exists():
        return {}
    try:
        entries = json.loads(file.read_bytes())["files"].items()
        relative = {name: entry for name, entry in entries if not Path(name).anchor}
        return {name: _ManifestEntry(str(entry["kind"]), list(entry["sha256"])) for name, entry in relative.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{file} is damaged, so flowtwin cannot tell its own files from yours. Give another --out."
        ) from None


def _write_manifest(work: Path, folder: Path, written: dict[str, _ManifestEntry]) -> None:
    if not written:
        (folder / MANIFEST).unlink(missing_ok=True)
        return
    files = {name: asdict(entry) for name, entry in sorted(written.items())}
    (work / MANIFEST).write_text(json.dumps({"files": files}, indent=1), encoding="utf-8")
    (work / MANIFEST).replace(folder / MANIFEST)
