"""The folder of a saved twin. Reading it loads none of the libraries that fit or simulate."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from flowtwin import storage
from flowtwin.output import output_folder
from flowtwin.twin.saved.migration import check_record, from_format_1
from flowtwin.twin.saved.schema import FORMAT, SavedTwin, require

NAME = "twin"
FILES = storage.file_names(NAME)
_REMEDY = "`flowtwin fit` writes one."


class Opened(NamedTuple):
    twin: SavedTwin
    written_in_format: int


def write_twin(twin: SavedTwin, folder: Path) -> None:
    with output_folder(folder, NAME) as staging:
        storage.write_document(twin.model_dump(), staging, NAME, FORMAT)


def read_twin(folder: Path) -> Opened:
    """In the newest format, whichever it was written in."""
    document = storage.read_document(folder, NAME, FORMAT, _REMEDY)
    with damage_explained(folder):
        if document.format == 1:
            twin = SavedTwin.model_validate(from_format_1(document.content))
            check_record(twin)
        else:
            require(document.has_digest, f"{FILES[0]} has lost its content_sha256")
            twin = SavedTwin.model_validate(document.content)
    return Opened(twin, document.format)


def damage_explained(folder: Path) -> AbstractContextManager[None]:
    return storage.damage_explained(folder, NAME, _REMEDY)
