"""A file's content, unpacked if it is gzipped or zipped."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from flowtwin.errors import InputError, listing
from flowtwin.logs.limits import check_size

CHUNK_BYTES = 1 << 24
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def read_bytes(path: Path) -> bytes:
    """The unpacked content. Its first bytes tell the packing, as downloads often lose or keep a `.gz` wrongly."""
    try:
        check_size(path.stat().st_size, str(path))
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = _within_limit(gzip.open(io.BytesIO(data)), path)  # noqa: SIM115
        return _unzipped(data, path) if data.startswith(b"PK\x03\x04") else data
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check its name and folder.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Name a file that you can open.") from None
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Copy it again, or unpack it yourself.") from None


def as_utf8(data: bytes, source: str) -> bytes:
    """Text in UTF-8, UTF-16 or Windows-1252, as UTF-8."""
    # Left to choose among all encodings, the library misreads short Windows files.
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return str(text).encode()


def _within_limit(stream: IO[bytes] | gzip.GzipFile, path: Path) -> bytes:
    unpacked = io.BytesIO()
    with stream:
        while chunk := stream.read(CHUNK_BYTES):
            check_size(unpacked.tell() + len(chunk), str(path))
            unpacked.write(chunk)
    return unpacked.getvalue()


def _unzipped(data: bytes, path: Path) -> bytes:
    """The one file in an archive. A workbook is an archive too, and stays as it is."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), str(path))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if _WORKBOOK_PARTS.intersection(names):
            return data
        if len(names) != 1:
            raise InputError(f"{path} holds the files {listing(names)}. Unpack it and name one of them.")
        return _within_limit(archive.open(names[0]), path)
