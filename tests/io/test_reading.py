import datetime
import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from eprofits._text import fold
from eprofits.diagnostics import InputError
from eprofits.io._source import Source
from messages import refused

HEADER = "id,plan,tenure,charge,churn\n"
BODY = "a,Basic,1,29.85,No\nb,Pro,34,56.5,Yes\nc,Basic,2,,No\nd,Pro,45,42.3,Yes\n"
CLEAN = HEADER + BODY
EXPECTED = pl.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "plan": ["Basic", "Pro", "Basic", "Pro"],
        "tenure": [1, 34, 2, 45],
        "charge": [29.85, 56.5, None, 42.3],
        "churn": ["No", "Yes", "No", "Yes"],
    }
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "customers [1]*.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, **options).read()

    return read


def one_column(cells, separator=";"):
    return f"id{separator}x\n" + "".join(f'c{i}{separator}"{c}"\n' for i, c in enumerate(cells))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r")),
        "sep=^\n" + CLEAN.replace(",", "^"),
        HEADER + BODY.replace("34", "3.4e1").replace("45", "45.0"),
        HEADER.replace("\n", ",\n") + BODY,
        HEADER + BODY.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_ways_of_saving_give_the_same_table(read, text):
    assert_frame_equal(read(text).frame, EXPECTED)


@pytest.mark.parametrize(
    ("text", "code", "detail"),
    [
        ("Customers, March\n" + CLEAN, "rows-above-header", "1 row above the header"),
        ("Export,,,,\nRows,4,,,\n" + CLEAN, "rows-above-header", "2 rows above the header"),
        ("Who,,Usage,,Outcome\n" + CLEAN, "rows-above-header", "1 row above the header"),
        (HEADER + ",,months,$,\n" + BODY, "units-row", "1 row of units or descriptions (line 2)"),
        (HEADER + ",,-,-,\n" + BODY, "empty-rows", "1 row with no values (line 2)"),
        (HEADER + "Key,Tier,Months,Fee,Left\n" + BODY, "units-row", "1 row of units"),
        (HEADER + "  \n" + BODY + ",,,,\n\n", "empty-rows", "3 rows with no values"),
        (CLEAN + "Total,,82,128.65,\n", "totals-row", "1 row of totals (line 6)"),
        (CLEAN + ",,82,128.65,\n", "totals-row", "1 row of totals"),
        (CLEAN + "Total,82\n", "totals-row", "1 row of totals"),
        (
            CLEAN + "Total,,82,128.65,\nAverage,,20.5,42.88,\n",
            "totals-row",
            "1 row of totals (line 7)",
        ),
        (
            CLEAN.replace("c,B", "\ufeff" + HEADER.upper() + "c,B"),
            "repeated-header",
            "repeating the header (line 4)",
        ),
        (CLEAN.replace("c,Basic", "c,BASIC"), "merged-spellings", "1 cell in 'plan'"),
        (
            CLEAN.replace(",", ";").replace(".", ","),
            "formatted-numbers",
            "3 formatted numbers in 'charge'",
        ),
        (
            CLEAN.replace(",,", ",#N/A,"),
            "cells-as-missing",
            "1 cell in 'charge' as missing: '#N/A'",
        ),
    ],
)
def test_what_is_dropped_or_changed_is_counted(read, text, code, detail):
    table = read(text)
    assert_frame_equal(table.frame, EXPECTED)
    texts = [warning.text for warning in table.warnings if warning.code == code]
    assert any(detail in text for text in texts), table.warnings


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CLEAN + "Total,Pro,82,128.65,No\n", 5),
        (CLEAN + ",,7,10.5,\n", 5),
        (HEADER + "z,Pro,N/A,N/A,No\n" + BODY, 5),
        ("name,seats,churn\nShell,4,0\nBP,9,1\nEni,2,1\nTotal,7,0\n", 4),
        ("name,seats,churn\nShell,4,0\nBP,9,1\nEni,2,1\nTotal,,0\n", 4),
        ("name,region,churn\nShell,EU,0\nBP,UK,1\nTotal Wine,,1\n", 3),
        ("seats,churn\n1,0\n2,1\n3,0\n,1\n", 4),
        ("seats,churn\n1,0\n2,1\n3,0\n6,1\n", 4),
        ("plan,churn\nPro,No\nBasic,Yes\n", 2),
    ],
)
def test_customers_that_resemble_other_rows_are_kept(read, text, rows):
    assert len(read(text).frame) == rows


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " ", "N/A", "#DIV/0!", "NA", "NaN", "null", "-", "None"], [1] + [None] * 8),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "0,125"], [1234.5, 1234, 0.125]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["$1,200.50", "($3.25)", "-$4", "$ (5)", "6-", "7"], [1200.5, -3.25, -4, -5, -6, 7]),
        (["1 234,567"], [1234.567]),
        (["12,5 €", "\u22123 €"], [12.5, -3]),
        (["12.3%", "0", "5 %", "6\uff05"], [0.123, 0, 0.05, 0.06]),
        (["\uff11\uff12", "inf", "-Infinity"], [12, np.inf, -np.inf]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["2024-01-31", "31.01.2024", "1/2/24"], ["2024-01-31", "31.01.2024", "1/2/24"]),
        (["None", "NA", "Offer A", "", "#N/A"], ["None", "NA", "Offer A", None, None]),
        (["TRUE", "false", "true"], ["True", "False", "True"]),
        (["One  year", "one year", "one year"], ["one year"] * 3),
        (["Caf\u00e9", "Cafe\u0301", "Caf\u00e9"], ["Caf\u00e9"] * 3),
        (["aB1", "Ab1", "cd2"], ["aB1", "Ab1", "cd2"]),
        (["two\nlines", 'a ""b""; c'], ["two\nlines", 'a "b"; c']),
    ],
)
def test_cells(read, cells, values):
    assert read(one_column(cells)).frame["x"].to_list() == values


def test_a_lone_mark_is_settled_by_the_file_or_the_setting(read):
    assert read(one_column(["1.234"], ",")).frame["x"][0] == 1.234
    assert read("x;y\n1.234;0,5\n").frame["x"][0] == 1234
    assert read('x,y\n"1,234",0.5\n').frame["x"][0] == 1234
    assert read(one_column(["1,234"]), decimal=",").frame["x"][0] == 1.234
    assert read(one_column(["1,234"]), decimal=".").frame["x"][0] == 1234


@pytest.mark.parametrize("cells", [["1", "2", "3", "4+", "4+"], ["3 kg", "14 kg"], ["01", "12"]])
def test_numbers_read_as_categories_are_noted(read, cells):
    table = read(one_column(cells))
    assert table.frame["x"].to_list() == cells
    assert table.warnings[0].code == (
        "numbers-as-codes" if "01" in cells else "numbers-as-categories"
    )


def test_headers(read):
    table = read(' ,Call  Failure ," Monthly\ncharge",2024\n0,1,2,3\n')
    assert table.frame.columns == ["Unnamed: 0", "Call Failure", "Monthly charge", "2024"]
    assert fold("  Stra\u00dfe \t A ") == "strasse a"


@pytest.mark.parametrize(
    ("content", "code", "detail"),
    [
        ("", "empty-file", None),
        (" \n,,\n", "empty-file", None),
        (HEADER, "no-rows", None),
        ("a,*\n1,2\n", "pattern-as-column-name", None),
        ("a,A \n1,2\n", "duplicate-columns", "Two columns are named 'A'"),
        (CLEAN + "e,Pro,1,2,5,No\n", "ragged-rows", "line 6 has 6"),
        (CLEAN + "e,Pro,1,2,5,\n", "ragged-rows", "line 6 has 6"),
        (CLEAN + "e,Pro,1\n", "ragged-rows", "line 6 has 3"),
        ('a,b\n"x\ny",1\nz\n', "ragged-rows", "line 4 has 1"),
        (HEADER + BODY.replace("\n", ",1\n"), "nameless-column", "Column 6 has no name"),
        (CLEAN.replace("b,Pro", 'b,"Pro'), "bad-quoting", "line 3"),
        (CLEAN.replace("34", "about 34"), "text-among-numbers", r"'tenure'.*'about 34' \(line 3\)"),
        (
            CLEAN.replace("Basic,1,29.85", "Basic,new,"),
            "text-among-numbers",
            r"'tenure'.*'new' \(line 2\)",
        ),
        (one_column(["1.234", "5"]), "ambiguous-decimal-mark", r"'1.234' \(line 2\).*`decimal=`"),
        (one_column(["1,234", "5"], ","), "ambiguous-decimal-mark", "`decimal=`"),
        (one_column(["1.234", "0,5"], ","), "ambiguous-decimal-mark", "`decimal=`"),
        (one_column(["1.5", "2,5"]), "mixed-decimal-marks", None),
        (
            one_column(["1", "2", "5\u00b9"]),
            "text-among-numbers",
            "holds numbers, except in 1 cell",
        ),
        (one_column(["$1", "€2"]), "mixed-units", None),
        (one_column(["994", "1.526"]), "ambiguous-decimal-mark", "`decimal=`"),
        (one_column(["2.300 €", "1.526 €"]), "ambiguous-decimal-mark", "`decimal=`"),
        (one_column(["12%", "15"]), "mixed-units", None),
        ("a,b\nCaf\u00e9,1\n".encode("cp1252"), "wrong-encoding", "`encoding=`"),
        (CLEAN.encode("utf-16-le"), "wrong-encoding", "`encoding=`"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged-file", "not a whole gzip"),
        (b"PK\x03\x04rest", "damaged-file", "Excel"),
        (b"PAR1rest", "damaged-file", "Parquet"),
    ],
)
def test_refusals_name_the_cause(read, content, code, detail):
    with refused(code, detail):
        read(content)


def test_settings(read):
    assert_frame_equal(read(CLEAN.encode("utf-16"), encoding="utf-16").frame, EXPECTED)
    with refused("unknown-encoding", "`encoding=`"):
        read(CLEAN, encoding="klingon")
    with refused("unknown-decimal-mark"):
        read(CLEAN, decimal=";")
    with refused("wrong-decimal-mark", r"'29.85' \(line 2\).*`decimal=`"):
        read(CLEAN, decimal=",")


def test_sources_that_are_no_table(tmp_path):
    sources = {
        "empty-folder": tmp_path,
        "unreadable-file": tmp_path / "absent.csv",
        "not-a-table": [1, 2],
        "no-columns": pd.DataFrame(),
    }
    for code, source in sources.items():
        with refused(code):
            Source(source).read()


def test_every_source_gives_the_same_table(tmp_path):
    path = tmp_path / "customers.csv"
    path.write_text("id,total,seats,trial,blank\na,1.5,1,TRUE,\nb, ,,FALSE,\nc,2,3,TRUE,\n")
    expected = Source(path).read().frame
    assert expected.dtypes == [pl.String, pl.Float64, pl.Int64, pl.String, pl.Float64]
    pl.read_csv(path).write_parquet(tmp_path / "customers.parquet")
    frame = pd.read_csv(path)
    for source in (frame, frame.convert_dtypes(), pl.read_csv(path), path.with_suffix(".parquet")):
        assert_frame_equal(Source(source).read().frame, expected)


def test_pandas_columns_of_every_kind():
    frame = pd.DataFrame(
        {
            0: pd.array([2**60 + 1, None], dtype="Int64"),
            "level": pd.Categorical(["a", None]),
            "mixed": [1.234, " 2,5 "],
            "money": [Decimal("1.50"), None],
            "flag": pd.array([True, None], dtype="boolean"),
            "when": pd.to_datetime(["2024-01-31 23:30", None]).tz_localize("America/New_York"),
            "ratio": [np.inf, np.nan],
            "tags": [["a"], []],
            "id": ["x", "y"],
        },
        index=[7, 7],
    )
    before = frame.copy()
    table = Source(frame, decimal=",").read()
    assert table.frame.columns[0] == "0"
    assert table.frame.rows() == [
        (2**60 + 1, "a", 1.234, 1.5, "True", datetime.datetime(2024, 2, 1, 4, 30), np.inf, "x"),
        (None, None, 2.5, None, None, None, None, "y"),
    ]
    assert any("'tags'" in warning.text for warning in table.warnings)
    pd.testing.assert_frame_equal(frame, before)


def test_polars_columns_of_every_kind():
    frame = pl.DataFrame(
        {
            "id": pl.Series([2**64 - 1, 1], dtype=pl.UInt64),
            "level": pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])),
            "ratio": pl.Series([0.5, np.nan], dtype=pl.Float32),
            "seats": [" 1", "2"],
            "raw": [b"a", b"b"],
        }
    )
    assert Source(frame).read().frame.rows() == [(str(2**64 - 1), "a", 0.5, 1), ("1", "b", None, 2)]


def test_pandas_needs_no_pyarrow():
    code = """
import sys
class NoArrow:
    def find_spec(self, name, *rest):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoArrow())
import pandas as pd
from eprofits.io._source import Source
frame = pd.DataFrame({"a": ["x", None], "b": pd.Categorical([1, 2])}).convert_dtypes()
assert Source(frame).read().frame.rows() == [("x", 1), (None, 2)]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


PIECES = [*',;\t"\n\r .-%$(*\0', "Total", "sep=", "1,234", "1e999", "N/A", "\ufeff", HEADER]
DAMAGE = st.tuples(
    st.integers(0, len(CLEAN)),
    st.integers(0, 40),
    st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(DAMAGE, max_size=4))
def test_a_damaged_file_gives_a_table_or_a_refusal(read, damage):
    content = CLEAN.encode()
    for at, cut, piece in damage:
        content = content[:at] + piece + content[at + cut :]
    try:
        frame = read(content).frame
    except InputError:
        return
    assert len(frame)
    assert set(frame.dtypes) <= {pl.Float64, pl.Int64, pl.String}
    assert not any(column.is_nan().any() for column in frame if column.dtype == pl.Float64)


def test_totals_that_exceed_the_sums_are_no_customer():
    frame = pl.DataFrame({"id": ["a", "b", "Total"], "seats": [4, 9, 40], "fee": [5.5, 7.0, 90.0]})
    with refused("totals-do-not-add-up"):
        Source(frame).read()
