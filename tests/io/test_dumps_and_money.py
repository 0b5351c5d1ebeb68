"""Quotes in tab- and pipe-separated files, and currencies that are written in letters."""

import csv

import polars as pl
import pytest

from eprofits.io._source import Source
from messages import refused


def rows(cells, column):
    table = [[f"c{n}", f"d{n}", f"e{n}"] for n in range(len(cells))]
    for row, cell in zip(table, cells, strict=True):
        row[column] = cell
    return table


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(
    "cells",
    [["a", '"5 inch', "b", 'size 5"', "c"], ['"Best" shop', '"b"'], ["a", '"', '"'], ["a", '"b']],
)
def test_a_dump_does_not_quote(tmp_path, separator, column, cells):
    lines = ['Export of "May"', *map(separator.join, ["xyz", *rows(cells, column)])]
    (tmp_path / "dump").write_text("\n".join(lines))
    table = Source(tmp_path / "dump").read()
    assert table.frame.rows() == list(map(tuple, rows(cells, column)))
    assert table.warnings[0].code == "quotes-as-text"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(
    "cells", [['"5 inch', 'size 5"'], ["a\nb", "c\n\nd"], ["a\tb", "c\td"], ["a", 'b"\n"c']]
)
def test_a_spreadsheet_does(tmp_path, quoting, column, cells):
    with (tmp_path / "saved").open("w", newline="") as file:
        csv.writer(file, "excel-tab", quoting=quoting).writerows(["xyz", *rows(cells, column)])
    table = Source(tmp_path / "saved").read()
    assert (table.frame.rows(), table.warnings) == (list(map(tuple, rows(cells, column))), ())


def column(cells):
    return Source(pl.DataFrame({"id": range(len(cells)), "x": cells})).read().frame["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["R 52.64", "R 7", "R1 200.50", "-R 3.10", "(R 4.00)", "-"],
            [52.64, 7, 1200.5, -3.1, -4, None],
        ),
        (["R\u00a052,64", "R 1\u00a0200,00"], [52.64, 1200]),
        (["RM12.50", "RM9"], [12.5, 9]),
        (["S/ 12.50", "S/ 3"], [12.5, 3]),
        (["Fr. 12.50", "Fr. 1'200"], [12.5, 1200]),
        (["Rp 1.500.000", "Rp 15.000,50"], [1_500_000, 15_000.5]),
        (["KES 500", "KES 0"], [500, 0]),
        (["PHP 1,200.50", "PHP 99"], [1200.5, 99]),
        (["4 990 Ft", "990 Ft"], [4990, 990]),
        (["500円", "20円"], [500, 20]),
        (["USD12", "USD5"], [12, 5]),
    ],
)
def test_a_currency_in_letters_is_money(cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["R2", "R3"],
        ["A12", "A13"],
        ["R 1", "R 12"],
        ["RM101", "RM102"],
        ["Q1", "Q2"],
        ["R52.64", "K21.90"],
        ["V1.10", "V2.25"],
        ["PHP 7.4", "PHP 8"],
        ["1.50 L", "0.75 L"],
        ["ARS1001", "ARS1002"],
        ["CAD007", "CAD120"],
        ["SAR 001", "SAR 120"],
    ],
)
def test_codes_stay_text(cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("other", "code"), [("$3.00", "mixed-units"), ("ask", "text-among-numbers")]
)
def test_a_stray_cell_among_money_is_refused(other, code):
    with refused(code):
        column(["R 52.64", "R 10.00", other])
