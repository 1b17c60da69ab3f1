import gzip
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from flowtwin.errors import InputError
from flowtwin.logs import limits
from flowtwin.logs.tables import frame_table, parse_table, read_table

TEXT = "id,step\n007,Évaluation\nNA,Congé\n"
CELLS = [["007", "Évaluation"], ["NA", "Congé"]]


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(TEXT.replace(",", separator).encode() for separator in (";", "\t", "|", " , ")),
        *(TEXT.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n", "\n,\n")),
        ("sep=;\n" + TEXT.replace(",", ";")).encode(),
        'id, step\n"007", "Évaluation"\n"NA", "Congé"'.encode(),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_cells(write, content):
    table = read_table(write(content))
    assert table.columns == ["id", "step"]
    assert table.frame.to_numpy().tolist() == CELLS


def test_rows_keep_their_numbers_under_titles_and_between_blank_rows(write):
    table = read_table(write("Visits, by step\nDate:,14 March\n\nid,step,date\n1,a,x\n\n2,b,y\n"), ["date", "step"])
    assert table.columns == ["id", "step", "date"]
    assert table.frame.index.tolist() == [5, 7]


def test_columns_are_found_whatever_their_case_and_spacing(write):
    table = read_table(write("Case ID ,STEP\n1,a\n"))
    assert table.find("visit", "case_id") == "Case ID"
    with pytest.raises(InputError, match='no column "time", only "Case ID" and "STEP"'):
        table.require("time")


def test_two_different_columns_of_one_name_are_not_chosen_between(write):
    with pytest.raises(InputError, match="two different columns"):
        read_table(write("id,time,time\n1,a,b\n")).find("time")


def test_a_row_with_too_many_cells_is_named(write):
    with pytest.raises(InputError, match="row 3 has more cells"):
        read_table(write("id,step\n1,a\n2,b,c\n3,d\n"))


def test_a_short_row_is_damaged_only_where_short_rows_are_rare(write):
    assert read_table(write("id,step,days\n1,a\n2,b,Sat\n")).text("days").tolist() == ["", "Sat"]
    assert list(parse_table(b"id,step,days\n1 a,Sat\n" + b"2,b,Sat\n" * 200, "log").damaged) == [2]


def test_an_open_quote_does_not_swallow_rows_in_silence(write):
    with pytest.raises(InputError, match="row 2: a quotation mark"):
        read_table(write('id,note\n1,"5 inch\n2,b\n3,c"\n4,d\n'))


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("January")
    for row in (["Visits"], [], ["id", "time"], [7, datetime(2025, 1, 2, 8, 30)]):
        sheet.append(row)
    book.save(path := tmp_path / "log.xlsx")
    assert read_table(path, ["id", "time"]).frame.loc[4].tolist() == ["7", "2025-01-02 08:30:00"]
    book.copy_worksheet(sheet).title = "February"
    book.save(path)
    with pytest.raises(InputError, match='"January" and "February"'):
        read_table(path, ["id", "time"])
    assert len(parse_table(path.read_bytes(), "log", sheet="february").frame) == 1


def test_a_zip_with_one_file_is_read_and_one_with_two_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", TEXT)
    assert read_table(path).frame.to_numpy().tolist() == CELLS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", TEXT)
    with pytest.raises(InputError, match="name one of them"):
        read_table(path)


def test_ids_that_became_floats_are_still_whole_numbers():
    assert frame_table(pd.DataFrame({"id": [7.0, None], "x": 1}), "frame").text("id").tolist() == ["7", ""]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "cannot be unpacked"),
        (b"PAR1 cut short", "Parquet"),
    ],
)
def test_a_failed_export_gets_a_message(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(content))


def test_a_file_beyond_a_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 10)
    with pytest.raises(InputError, match="limit is 10"):
        read_table(write("id,step\n" + "1,a\n" * 11))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_table(write(gzip.compress(b"0" * 2000)))
