import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, to_excel

from flowtwin.clock import as_times
from flowtwin.logs import read_log
from flowtwin.logs.date_system import day_zero
from flowtwin.logs.tables import read_table

TIMES = [datetime(2025, 3, 14, 8), datetime(2025, 3, 14, 9, 30)]


@pytest.fixture(params=[CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904], ids=["1900", "1904"])
def workbook(request, tmp_path):
    """A visit whose first time has a date format, and whose second is a bare number."""
    book = openpyxl.Workbook()
    book.epoch = request.param
    book.active.append(["case_id", "activity", "timestamp"])
    book.active.append(["a", "In", TIMES[0]])
    book.active.append(["a", "Out", to_excel(TIMES[1], book.epoch)])
    book.save(tmp_path / "log.xlsx")
    return tmp_path / "log.xlsx", book.epoch.date()


def test_a_table_knows_the_date_system_of_its_workbook(workbook):
    path, epoch = workbook
    assert read_table(path).day_zero == epoch


def test_day_numbers_follow_the_date_system_of_their_workbook(workbook):
    path, _ = workbook
    assert as_times(read_log(path).done).tolist() == TIMES


@pytest.mark.parametrize(
    ("part", "settings", "year"),
    [
        ("xl/workbook.xml", b'<x:workbookPr codeName="a" date1904="true"/>', 1904),
        ("xl/workbook.xml", b'<workbookPr date1904="false"/>', 1899),
        ("content.xml", b'<table:null-date table:date-value="1904-01-01"/>', 1904),
        ("xl/workbook.bin", b"\x83\x01\x00\x99\x01\x04\x21\x00\x01\x00", 1904),
        ("xl/workbook.bin", b"\x80\x01\x04\x99\x01\x04\x21\x99\x01\x04\x20\x00\x01\x00", 1899),
    ],
)
def test_each_packed_format_states_its_date_system(part, settings, year):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(part, settings)
    assert day_zero(packed.getvalue()).year == year


def test_an_xls_file_states_its_date_system():
    assert day_zero(bytes.fromhex("d0cf11e0 22000200 0100 0e000200 0100")) == date(1904, 1, 1)
    assert day_zero(bytes.fromhex("d0cf11e0 22000200 0000 0e000200 0100")) == date(1899, 12, 30)
