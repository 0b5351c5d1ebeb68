"""Every kind of source in batches, and the temporary files in which batches wait."""

import tempfile

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eprofits.io._partitioned_frame import PartitionedFrame, SpillDirectory
from eprofits.io._reader import BatchSizes
from eprofits.io._source import Source
from messages import refused

TABLE = pl.DataFrame({"id": [f"c{n}" for n in range(33)], "seats": range(33)})
SMALL = BatchSizes(rows=16, small_parquet_rows=0, small_text_bytes=100, text_characters=80)


@pytest.fixture
def source(request, tmp_path):
    given = tmp_path / "table"
    if request.param == "csv":
        TABLE.write_csv(given)
    elif request.param == "parquet":
        TABLE.write_parquet(given)
    elif request.param == "duckdb":
        given = duckdb.from_arrow(TABLE.to_arrow())
    else:
        given = TABLE.lazy() if request.param == "lazy" else TABLE
    return Source(given, sizes=SMALL)


@pytest.mark.parametrize(
    ("source", "sizes", "count"),
    [
        ("memory", [33], 1),
        ("lazy", [16, 17], None),
        ("duckdb", [16, 17], None),
        ("parquet", [16, 17], 2),
        ("csv", [16, 12, 5], None),
    ],
    indirect=["source"],
)
def test_the_batches_make_up_the_table(source, sizes, count):
    assert source.header == TABLE.columns
    assert source.count_batches() == count
    frames = [batch.table().frame for batch in source.batches()]
    assert [len(frame) for frame in frames] == sizes
    assert_frame_equal(pl.concat(frames), TABLE)
    assert_frame_equal(source.read().frame, TABLE)


def test_a_late_batch_names_rows_as_the_whole_table_would():
    seats = pl.Series("seats", [*map(str, range(32)), "many"])
    _, last = Source(TABLE.with_columns(seats).lazy(), sizes=SMALL).batches()
    with refused("text-among-numbers", r"'many' \(row 33\)"):
        last.table()


def test_spilled_batches_act_as_one_frame():
    rows = PartitionedFrame.from_batches(TABLE.iter_slices(10))
    assert rows.files is not None
    assert_frame_equal(rows.frame(), TABLE)
    assert_frame_equal(rows.take(np.array([31, 2, 12])), TABLE[[31, 2, 12]])
    assert_frame_equal(rows.filter(np.arange(33) > 14).frame(), TABLE[15:])
    assert PartitionedFrame.from_batches([TABLE]).files is None


def test_a_partition_is_read_on_its_own_and_closing_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = SpillDirectory()
    files.add(TABLE[:1].drop("seats"), partition=7)
    files.add(TABLE[1:2], partition=8)
    files.add(TABLE[2:3], partition=7)
    assert files.scan(7, TABLE.schema).collect().rows() == [("c0", None), ("c2", 2)]
    files.close()
    assert not list(tmp_path.iterdir())
