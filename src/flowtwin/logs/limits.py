"""How large a log may be. Each limit lies well above real use, so beyond it the file or an option is wrong."""

from flowtwin.errors import InputError

MAX_EVENTS = 30_000_000
MAX_ACTIVITIES = 1_000
MAX_CASE_EVENTS = 10_000
MAX_UNPACKED_BYTES = 2 * 1024**3


def check_rows(rows: int, source: str) -> None:
    if rows > MAX_EVENTS:
        raise InputError(f"{source} has {rows:,} rows, and the limit is {MAX_EVENTS:,}. Export a shorter period.")


def check_size(unpacked_bytes: int, source: str) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1024**3:g} GB. "
            "Export a shorter period or fewer columns."
        )
