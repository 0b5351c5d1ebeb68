"""Cells of a workbook that hold an error, or a formula with or without its result."""

import re
import zipfile

import openpyxl
import pytest
import xlsxwriter

from eprofits import InputError, check
from eprofits.io._source import Source
from messages import refused


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def formulas(path, *results):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f'=IF(A{row + 1}<0,"x",A{row + 1})', None, result)


def edit(path, pattern, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(re.search(pattern, each) for each in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, re.sub(pattern, new, content))


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [("</f><v>0</v>", "</f>")],
        [("</f><v>0</v>", "</f><v/>"), (' fullCalcOnLoad="1"', "")],
        [(r"<f>IF\(A3.*?</f>", '<f t="shared" si="0"/>')],
        [("<(/?)(c|f|v)([ >])", r"<\1x:\2\3"), ("<worksheet ", '<worksheet xmlns:x="x" ')],
    ],
)
def test_a_formula_with_no_result_is_refused_unless_its_column_is_unused(path, edits):
    formulas(path, 0, 0)
    for each in edits:
        edit(path, *each)
    with refused("uncalculated-formulas", match="'b'.* row 2"):
        Source(path).read()
    table = Source(path).read(unused=["b"])
    assert table.frame.rows() == [(1, None), (2, None)]
    assert table.warnings[0].code == "uncalculated-formulas"
    assert re.search("2 formulas .* B2", table.warnings[0].message)


def test_stored_results_are_read_without_a_note(path):
    formulas(path, 0, "x", 2.5)
    edit(path, "<v>x</v>", "<v></v>")
    table = Source(path).read()
    assert (table.frame["b"].to_list(), table.warnings) == ([0, None, 2.5], ())
    formulas(path, 0, 0)
    edit(path, ' fullCalcOnLoad="1"', "")
    assert Source(path).read().frame["b"].to_list() == [0, 0]


def test_a_sheet_is_rewritten_whole_however_long(path):
    formulas(path, 0, 0)
    edit(path, "</f>", " " * 3_000_000 + "</f>")
    assert Source(path).read(unused=["b"]).frame.rows() == [(1, None), (2, None)]


def test_a_row_of_totals_needs_no_results(path):
    book = openpyxl.Workbook()
    for row in [["plan", "fee"], ["Pro", 1], ["Pro", 2], [None, "=SUM(B2:B3)"]]:
        book.active.append(row)
    book.save(path)
    assert Source(path).read().frame.rows() == [("Pro", 1), ("Pro", 2)]


def test_only_the_sheet_that_is_read_counts(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Data").write_column(0, 0, ["a", 1, 2])
        (sheet := book.add_worksheet("Sums")).write(0, 0, "a")
        sheet.write_array_formula("A2:A3", "{=Data!A2:A3}")
    assert Source(path, sheet="Data").read().warnings == ()
    with refused("uncalculated-formulas", "A2:A3"):
        Source(path, sheet="Sums").read()


def test_revenue_that_was_never_calculated_names_the_cause(path, customers):
    book = openpyxl.Workbook()
    book.active.append(["churned", "tenure", "monthly_revenue"])
    for row in customers[:60].select("churned", "tenure_months").rows():
        book.active.append([*row, "=B2*2"])
    book.save(path)
    with pytest.raises(InputError, match="no stored result.*Excel"):
        check(path)


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#FIELD!", "#GETTING_DATA", "#DIV/0!"])
def test_an_error_is_one_missing_cell(path, error):
    formulas(path, 1.5, "#N/A", 3)
    edit(path, "#N/A", error)
    table = Source(path).read()
    assert table.frame["b"].to_list() == [1.5, None, 3]
    assert [warning.text for warning in table.warnings] == [
        f"Read 1 cell in 'b' as missing: {error!r}."
    ]
