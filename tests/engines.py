"""The libraries whose lazy frames the commands take."""

import warnings
from contextlib import contextmanager

import polars as pl
import pytest

SPARK = pytest.param("pyspark", marks=pytest.mark.spark)
ENGINES = ["polars", "duckdb", "dask", SPARK]


@contextmanager
def lazy_frames(library, tmp_path_factory):
    """Give a function that turns a Polars frame into a lazy one, which reads Parquet parts."""

    def stored(frame, parts=2):
        folder = tmp_path_factory.mktemp("parts")
        for place, part in enumerate(frame.iter_slices(len(frame) // parts + 1)):
            part.write_parquet(folder / f"{place}.parquet")
        return str(folder)

    if library == "polars":
        yield lambda frame, **more: pl.scan_parquet(stored(frame, **more))
    elif library == "duckdb":
        import duckdb

        with duckdb.connect() as connection:
            yield lambda frame, **more: connection.read_parquet(
                f"{stored(frame, **more)}/*.parquet"
            )
    elif library == "dask":
        import dask.dataframe

        # A cluster plans each query several times as slowly, so only one test starts one.
        yield lambda frame, **more: dask.dataframe.read_parquet(stored(frame, **more))
    else:
        from pyspark.sql import SparkSession

        session = SparkSession.builder.master("local[1]")
        for key, value in {
            "driver.host": "127.0.0.1",
            "driver.bindAddress": "127.0.0.1",
            "ui.enabled": "false",
            "sql.shuffle.partitions": "1",
            "sql.session.timeZone": "UTC",
        }.items():
            session = session.config(f"spark.{key}", value)
        with warnings.catch_warnings(action="ignore"), session.getOrCreate() as spark:
            yield lambda frame, **more: spark.read.parquet(stored(frame, **more))
