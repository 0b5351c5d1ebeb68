"""Nobody who asked to be left alone is listed."""

import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from eprofits import Offer, diagnostics, evaluate, plan
from eprofits.campaign._suppression_list import read_suppression_list

FREE = Offer("free", cost=0, contact_cost=0)


@pytest.fixture(scope="module")
def run(scored, tmp_path_factory):
    evaluate(scored, score="good", out=(folder := tmp_path_factory.mktemp("run")))
    return folder


@pytest.fixture
def active(scored):
    return scored[:6].drop("churned").with_columns(customer_id=pl.Series(list("abcdef")))


def test_several_files_add_up_from_flags_and_settings(command, run, active):
    active.write_csv("active.csv")
    for each in "abcd":
        Path(f"{each}.csv").write_text(f"customer_id\n{each}\nnobody\n")
    for each in "cd":
        Path(f"{each}.toml").write_text(f'do_not_contact = "{each}.csv"')
    flags = ["--do-not-contact", "a.csv", "--do-not-contact", "b.csv"]
    flags += ["--config", "c.toml", "--config", "d.toml", "--out", "list.csv", "--json"]
    flags += ["--offer", "free:cost=0,contact_cost=0"]
    found = json.loads(command("plan", run, "active.csv", *flags)[1])
    assert set(pl.read_csv("list.csv")["customer_id"]) == {"e", "f"}
    assert (found["do_not_contact"], found["do_not_contact_unmatched"]) == (4, 1)
    assert "1 of them matched no customer" in found["verdict"]
    mixed = ["a.csv", Path("b.csv"), "c", pl.DataFrame({"id": ["d"]})]
    listed = plan(run, active, offers=FREE, do_not_contact=mixed).contacts
    assert set(listed["customer_id"]) == {"e", "f"}


def test_every_sheet_counts(run, active, tmp_path):
    sheets = {"Email": [["customer_id"], ["a"]], "Empty": [], "Phone": [["b"], ["c"]]}
    with Workbook(path := tmp_path / "no.xlsx") as book:
        for name, rows in (sheets | {"Notes": [["who", "why"], ["d", "asked"]]}).items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    chosen = plan(run, active, offers=FREE, do_not_contact=path)
    assert set(chosen.contacts["customer_id"]) == {"d", "e", "f"}
    assert "'Notes' has no column 'customer_id'" in " ".join(chosen.warnings)


def test_rounded_ids_bar_whomever_they_could_be():
    ids = ["123456789012", "123457200000", "223456789012", "1234567890123456", "1234567890123556"]
    entries = ["1.23457E+11", "1234567890123450", "9,9E+11"]
    with diagnostics.capture() as said:
        found = read_suppression_list([pl.Series("id", ids)], entries, "utf-8")
    assert found.ids.to_list() == [ids[0], ids[1], ids[3]]
    assert (found.entries, found.unmatched) == (3, 1)
    assert "3 customers" in said[0].text


@settings(max_examples=20)
@given(st.integers(10**11, 10**19))
def test_however_excel_rounds_an_id_its_customer_is_barred(number):
    digits = str(number)
    cut = digits[:15].ljust(len(digits), "0")
    for written in (f"{number:.5E}", f"{number:.2E}", f"{number:.6G}", cut, f"{float(cut):.14e}"):
        for ours, theirs in ((digits, written), (written, digits)):
            found = read_suppression_list([pl.Series("id", [ours, "7"])], [theirs], "utf-8")
            assert found.ids.to_list() == [ours]
