"""A table that is cleaned and typed on disk is the table that is read in memory."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eprofits import InputError
from eprofits.io._reader import BatchSizes
from eprofits.io._source import Source
from eprofits.io._spilled_table import SpilledTable, read_or_spill
from eprofits.io.database import _driver_values

SMALL = BatchSizes(
    rows=16, small_parquet_rows=0, small_text_bytes=120, text_characters=110, database_cells=30
)
HEADER = "id,plan,fee,seats"
ROWS = [f"c{n},basic,{n + 1},{n % 3}" for n in range(30)]


def changed(**rows):
    """The lines of a file in which, for example, at25 replaces row 25."""
    return [HEADER, *(rows.get(f"at{number}", row) for number, row in enumerate(ROWS))]


def separated(lines, separator):
    return [line.replace(",", separator).replace("~", ",") for line in lines]


def spilled(source, **options):
    cells = read_or_spill(source)
    assert isinstance(cells, SpilledTable)
    return cells.table(**options)


def assert_same(source, **options):
    expected = source.read(**options)
    batched = spilled(source, **options)
    rows = pl.concat(batch.frame for batch in batched.batches())
    small = replace(source, sizes=replace(SMALL, small_parquet_rows=100))
    for table in (replace(batched.layout, frame=rows), read_or_spill(small).table(**options)):
        assert_frame_equal(table.frame, expected.frame)
        assert table.warnings == expected.warnings
        assert table.units == expected.units
        assert table.size == expected.size
        assert table.positions.tolist() == expected.positions.tolist()


def source_of(lines, folder):
    (folder / "table.csv").write_text("\n".join(lines) + "\n")
    return Source(folder / "table.csv", sizes=SMALL)


FILES = {
    "late spelling": changed(at0="c0,BASIC,1,0", at1="c1,BASIC,2,1", at29="c29,Basic,30,NA"),
    "late leading zero": changed(at28="c28,basic,29,007"),
    "mark in a later column": separated(
        changed(at1="c1,x,1~250,1", at2="c2,x,1200,1", at28="c,x,3,0~5"), ";"
    ),
    "title, units and totals": ["Report", HEADER, "name,kind,USD,count", *ROWS, "Total,,465,30"],
    "unlabelled sums": [*changed(), ",,465,30"],
    "customer named like totals": changed(at29="Total,,2,1"),
    "totals within": changed(**{f"at{n}": f"Total,,{n + 1}," for n in range(8, 20)}),
    "words at a batch's start": [HEADER, *ROWS, *(f"c,p{n}x,no,no" for n in range(12))],
    "batch without data": [HEADER, *ROWS[:9], *["NA,NA,NA,NA"] * 25, HEADER, *ROWS[9:]],
    "blank lines": changed(at2="", at15=" ,,,", at16="", at27="", at28='c28, "a",1,1'),
    "saved index": [f",{HEADER}", *(f"{n},{row}" for n, row in enumerate(ROWS)), ",Total,,465,30"],
    "inches and line breaks": [
        HEADER,
        *(f'c{n},15" screen,1,"a\nb"' if n % 2 else f'c{n},x,1,"a\n\nb"' for n in range(30)),
    ],
    "late stray quote": separated(changed(at1='c1,"a",2,1', at28='c28,"a" b,29,1'), "\t"),
    "quoted dump": separated(changed(at1='c1,"a",2,1', at28='c28,"a""|b",29,1'), "|"),
    "declared separator": ["sep=:", *separated(changed(at20='c20,"a,\nb",1,1'), ":")],
}


@pytest.mark.parametrize("name", FILES)
def test_a_text_file_is_read_as_in_memory(name, tmp_path):
    assert_same(source_of(FILES[name], tmp_path))


def test_unused_columns_and_text_are_spared(tmp_path):
    source = source_of(changed(at25="c25,basic,many,1.0"), tmp_path)
    assert_same(source, unused=["FEE"], text=["seats"])


@pytest.mark.parametrize(
    "lines",
    [
        changed(at22='c22,"a\nb",1,1', at23="", at24="c24,basic,many,1"),
        changed(at1="c1,basic,$2,1", at28="c28,basic,€2,1"),
        separated(changed(at1="c1,basic,1.5,1", at28="c28,basic,1~5,1"), ";"),
        ["id,fee,seats", *(f"c{n},{n},1" for n in range(30)), "Total,9000,900"],
        [HEADER, *["NA,NA,NA,NA"] * 30],
    ],
)
def test_a_text_file_is_refused_as_in_memory(lines, tmp_path):
    source = source_of(lines, tmp_path)
    with pytest.raises(InputError) as in_memory:
        source.read()
    with pytest.raises(InputError) as on_disk:
        spilled(source)
    assert on_disk.value.diagnostic == in_memory.value.diagnostic


def test_a_database_whose_types_change_is_read_as_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(_driver_values, "_FETCHED_AT_ONCE", 5)
    rows = [(n, 1.125 + n, None, None) for n in range(20)]
    rows += [(None, None, None, None), (20.5, "2,5", "late", b"bytes")]
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database, database:
        database.execute("CREATE TABLE customers (seats, fee, note, photo)")
        database.executemany("INSERT INTO customers VALUES (?, ?, ?, ?)", rows)
    assert_same(Source(tmp_path / "crm.db", decimal=",", sizes=SMALL))
