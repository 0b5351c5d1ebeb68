"""Excel workbooks, packed files, and the limits on every format."""

import datetime
import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from eprofits import InputError, check
from eprofits.io._source import Source
from messages import refused

TABLE = pl.DataFrame(
    {
        "id": ["007", "008", "010", "011"],
        "since": ["2024-01-02", "2023-12-31", "2020-02-29", "2021-03-04"],
        "tenure": [1, 34, 2, 45],
        "charge": [29.125, 0.1234567890123, None, 1042.0],
        "churn": ["False", "True", "False", "True"],
    }
)
ROWS = [TABLE.columns, *TABLE.rows()]
TYPED = [
    ROWS[0],
    *((a, datetime.date.fromisoformat(b), c, d, e == "True") for a, b, c, d, e in ROWS[1:]),
]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def changed(row, column, value):
    rows = [list(each) for each in TYPED]
    rows[row][column] = value
    return rows


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("books") / "export"

    def read(content, **options):
        path.write_bytes(content)
        return Source(path, **options).read()

    return read


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": ROWS},
        {"Data": TYPED},
        {"Notes": [["Exported on Monday"]], "Empty": [], "Data": TYPED},
        {"Data": [["Customers"], [], TYPED[0], ["", "", "months", "USD"], *TYPED[1:]]},
        {"Data": [[None, *row] for row in [*TYPED[:3], [], *TYPED[3:]]]},
        {"Data": [*TYPED, ["Total", None, 82, 1071.2484567890123]]},
        {"Data": changed(3, 3, "#N/A")},
        {"Data": changed(3, 3, " ")},
        {"Data": changed(4, 3, "$1,042.00")},
    ],
)
def test_a_workbook_gives_the_clean_table(read, sheets):
    assert_frame_equal(read(workbook(**sheets)).frame, TABLE, check_exact=True)


def test_two_tables_in_a_workbook_need_a_sheet(read):
    content = workbook(May=TYPED[:3], June=TYPED)
    with refused("ambiguous-sheet", "'June', 'May'.*`sheet=`"):
        read(content)
    assert_frame_equal(read(content, sheet="june").frame, TABLE)
    with refused("unknown-name", "June"):
        read(content, sheet="July")


def test_gzip_gives_the_clean_table(read):
    assert_frame_equal(read(gzip.compress(TABLE.write_csv().encode())).frame, TABLE)


def in_format(table, kind):
    file = io.BytesIO()
    if kind == "parquet":
        table.write_parquet(file)
        return file.getvalue()
    if kind == "xlsx":
        return workbook(Data=[table.columns, *table.rows()])
    text = table.write_csv().encode()
    return gzip.compress(text, mtime=0) if kind == "gzip" else text


FORMATS = ["csv", "gzip", "parquet", "xlsx"]


@pytest.fixture(scope="module")
def exports(customers):
    return {kind: in_format(customers[:25], kind) for kind in FORMATS}


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=9)), max_size=3))
def test_a_damaged_export_is_checked_or_refused(tmp_path_factory, exports, kind, damage):
    content = exports[kind]
    for where, length, junk in damage:
        at = int(where * len(content))
        content = content[:at] + junk + content[at + length :]
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content)
    try:
        found = check(path).to_dict()["customers"]
    except InputError:
        assert damage
    else:
        assert found == 25 or (damage and found < 25)


def packed_sheet(path):
    """A workbook of a few megabytes whose sheet unpacks to over 2 GB."""
    with (
        zipfile.ZipFile(io.BytesIO(workbook(Data=ROWS))) as whole,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in whole.namelist():
            with archive.open(name, "w", force_zip64=True) as file:
                file.write(whole.read(name))
                for _ in range(120 * ("sheet1" in name)):
                    file.write(b" " * 2**24)


def stray_cell(path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Data=ROWS)))
    book.active["XFD1048576"] = "x"
    book.save(path)


TOO_LARGE = {
    "5,000 columns": lambda path: path.write_text((",".join(map(str, range(6000))) + "\n") * 3),
    "131,072 characters": lambda path: path.write_text(f"a,b\n1,{'x' * 200_000}\n"),
    "characters in a line": lambda path: path.write_bytes(gzip.compress(b"x" * 2**20) * 500),
    "20,000,000 lines": lambda path: path.write_bytes(gzip.compress(b"1,2\n" * 2**20) * 100),
    "bytes when unpacked": packed_sheet,
    "cells in a sheet's range": stray_cell,
}
# One process checks all the files, because starting it takes longer than refusing them.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from eprofits.cli import main
for path in sys.argv[1:]:
    try:
        main(["check", path])
    except SystemExit as stop:
        print(stop.code)
    print("<end of file>", file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux")
@pytest.mark.slow
def test_input_past_a_limit_is_refused_within_a_cap(tmp_path):
    paths = [tmp_path / f"export{number}" for number in range(len(TOO_LARGE))]
    for write, path in zip(TOO_LARGE.values(), paths, strict=True):
        write(path)
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert done.stdout.split() == ["2"] * len(paths), done.stderr
    *messages, _ = done.stderr.split("<end of file>")
    for limit, message in zip(TOO_LARGE, messages, strict=True):
        assert limit in " ".join(message.split())
