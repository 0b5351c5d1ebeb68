"""Parquet files and folders, as their writers leave them."""

import datetime
import uuid
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eprofits import check
from eprofits.io._reader import BatchSizes
from eprofits.io._source import Source
from messages import refused

IDS = [uuid.uuid5(uuid.NAMESPACE_OID, name) for name in "ab"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["whole", "streamed"])
def read(request):
    if request.param == "whole":
        return lambda path: Source(path).read().frame.to_dict(as_series=False)

    def read_lazily(path):
        frame = Source(path, sizes=BatchSizes(small_parquet_rows=0)).lazy_frame
        return frame.to_native().collect().to_dict(as_series=False)

    return read_lazily


def write(*folders):
    for number, folder in enumerate(folders):
        Path(folder).mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"tenure": [10 + number]}).write_parquet(Path(folder, f"{number}.parquet"))


def test_folders_above_the_table_are_no_columns(read):
    write("tenure=1/year=2/t/k=a", "tenure=1/year=2/t/k=b")
    assert read("tenure=1/year=2/t") == {"tenure": [10, 11], "k": ["a", "b"]}
    assert read("tenure=1/year=2/t/k=a/0.parquet") == {"tenure": [10]}


def test_a_folder_does_not_overwrite_a_column(read):
    write("t/tenure=1", "t/tenure=2")
    assert read("t") == {"tenure": [10, 11]}


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["007", "07", "7"], ["007", "07", "7"]),
        (["1", "2", "__HIVE_DEFAULT_PARTITION__"], [1, 2, None]),
        (["0.5", "1.25"], [0.5, 1.25]),
        (["2024-01-31"], [datetime.date(2024, 1, 31)]),
        (["a%2Fb%20c", "x=y"], ["a/b c", "x=y"]),
    ],
)
def test_partition_values_are_kept(read, written, values):
    write(*(f"t/k={each}" for each in written))
    assert read("t")["k"] == values


def test_files_match_by_name_and_must_agree(read):
    write("t/k=a", "t/k=b")
    pl.DataFrame({"x": [1], "y": [2]}).write_parquet("t/k=a/0.parquet")
    pl.DataFrame({"y": [4], "x": [3]}).write_parquet("t/k=b/1.parquet")
    assert read("t") == {"x": [1, 3], "y": [2, 4], "k": ["a", "b"]}
    pl.DataFrame({"x": [3]}).write_parquet("t/k=b/1.parquet")
    with refused("damaged-file", "Parquet"):
        Source("t").read()
    write("u/k=a", "u/j=b")
    with refused("uneven-partitions", "'j', 'k'"):
        read("u")


@pytest.mark.parametrize("named", ["lake", "lake/t", "lake/t/data", "lake/t/data/k=a"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/00001-a1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(named, log, kind):
    write("lake/t/data/k=a")
    Path("lake/t", log).parent.mkdir()
    Path("lake/t", log).write_text("{}")
    with refused("logged-table-format", f"t' is an? {kind} table"):
        Source(named).read()


def test_uuids_are_text(read):
    table = pa.table(
        {"id": pa.array([IDS[0].bytes, None, IDS[1].bytes], pa.binary(16)), "x": [1, 2, 3]}
    )
    pq.write_table(table, "arrow.parquet")
    assert read("arrow.parquet")["id"] == [str(IDS[0]), None, str(IDS[1])]
    duckdb.sql(f"select '{IDS[0]}'::uuid as id").write_parquet("duck.parquet")
    assert read("duck.parquet") == {"id": [str(IDS[0])]}


def test_only_uuids_among_bytes_are_read():
    columns = {"id": [each.bytes for each in IDS], "code": [b"CUSTOMER-0000001"] * 2}
    frame = pd.DataFrame(columns | {"photo": [b"\0" * 16, b"\0" * 17]})
    assert Source(frame).read().frame.to_dict(as_series=False) == {"id": list(map(str, IDS))}


def test_a_named_index_that_is_stored_as_a_range_is_a_column(read):
    pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(100, 120, 10, name="id")).to_parquet("t.parquet")
    assert read("t.parquet") == {"id": [100, 110], "x": [1, 2]}


@pytest.mark.parametrize(
    ("save", "name"),
    [(pd.DataFrame.to_parquet, "__index_level_0__"), (pd.DataFrame.to_csv, "Unnamed: 0")],
)
def test_the_index_of_a_filtered_frame_is_no_feature(customers, save, name):
    save(customers.to_pandas().sample(200, random_state=0), "export")
    assert (
        check("export").to_dict()["excluded"][name]
        == "it holds row numbers that were saved with the table"
    )
    assert name in check("export", keep=name).to_dict()["features"]
    assert name not in check("export", drop=name).to_dict()["features"]
