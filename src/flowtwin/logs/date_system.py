"""The date from which a workbook counts its day numbers. calamine applies it to cells with a date format only."""

import io
import re
import zipfile
from datetime import date
from typing import IO

DAY_ZERO_1900 = date(1899, 12, 30)
DAY_ZERO_1904 = date(1904, 1, 1)
SETTINGS_BYTES = 1 << 22  # Settings come before the cells.

_XLSX_1904 = re.compile(rb"""workbookPr\b[^>]*\bdate1904\s*=\s*["'](1|true)["']""")
_ODS_NULL_DATE = re.compile(rb"""null-date\b[^>]*date-value\s*=\s*["'](\d{4}-\d\d-\d\d)""")
_XLS_1904 = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"  # the record Date1904, set, and the head of CalcPrecision
_XLSB_PROPERTIES = 153  # the record BrtWbProp, whose first bit is f1904


def day_zero(workbook: bytes) -> date:
    """The date of day number 0 in an .xlsx, .xlsb, .xls or .ods file."""
    if not workbook.startswith(b"PK"):
        return DAY_ZERO_1904 if _XLS_1904 in workbook else DAY_ZERO_1900
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        if null_date := _ODS_NULL_DATE.search(_settings(archive, "content.xml")):
            return date.fromisoformat(null_date[1].decode())
        if _XLSX_1904.search(_settings(archive, "workbook.xml")) or _xlsb_is_1904(_settings(archive, "workbook.bin")):
            return DAY_ZERO_1904
    return DAY_ZERO_1900


def _settings(archive: zipfile.ZipFile, part: str) -> bytes:
    for name in archive.namelist():
        if name.lower().removeprefix("xl/") == part:
            with archive.open(name) as stream:
                return stream.read(SETTINGS_BYTES)
    return b""


def _xlsb_is_1904(settings: bytes) -> bool:
    records = io.BytesIO(settings)
    while records.tell() < len(settings):
        kind = _varint(records)
        content = records.read(_varint(records))
        if kind == _XLSB_PROPERTIES:
            return bool(int.from_bytes(content, "little") & 1)
    return False


def _varint(stream: IO[bytes]) -> int:
    """Up to four bytes of seven bits each, the lowest first. The eighth bit says that another follows."""
    number = 0
    for shift in range(0, 28, 7):
        byte = int.from_bytes(stream.read(1))
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number
