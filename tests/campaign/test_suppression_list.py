"""Nobody who asked to be left alone is listed."""

import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from eprofits import Offer, evaluate, plan
from eprofits.campaign._suppression_list import read_suppression_list
from eprofits.data._ids import ID, CustomerIds
from eprofits.io._partitioned_frame import PartitionedFrame
from messages import refused, warned
from plans import read_assigned


def customer_ids(*batches):
    frames = [pl.DataFrame({ID: batch}) for batch in batches]
    return CustomerIds(PartitionedFrame.from_batches(frames), "customer_id")


def suppress(ids, entries):
    return read_suppression_list(customer_ids(ids), entries, "utf-8")


def barred(ids, entries):
    return suppress(ids, entries).ids.to_list()


def test_without_a_list_nobody_is_barred():
    suppression = suppress(["a", "b"], None)
    assert suppression.ids.is_empty()
    assert suppression.entries is None


@pytest.mark.parametrize("header", ["customer_id\n", "Customer ID\n", ""])
def test_a_file_needs_no_header_and_may_have_been_through_a_spreadsheet(tmp_path, header):
    path = tmp_path / "no.csv"
    path.write_text(f"{header}0011\n12\n 0013 \n")
    suppression = suppress(["0011", "0012", "0013", "0014"], path)
    assert suppression.ids.to_list() == ["0011", "0012", "0013"]
    assert (suppression.entries, suppression.unmatched) == (3, 0)


def test_a_first_id_that_reads_as_a_header_is_barred(tmp_path):
    path = tmp_path / "no.csv"
    path.write_text("AB-ID\n7\nAB\n")
    assert barred(["7", "007", "AB", "ab", "AB-ID", "x"], path) == ["7", "AB", "AB-ID"]


def test_ids_are_never_read_from_a_column_of_other_ids():
    requests = pl.DataFrame({"request_id": [1, 2], "who": ["3", "4"]})
    with refused("missing-column", match="needs a column 'customer_id'"):
        suppress(list("1234"), requests)
    assert barred(list("1234"), requests.rename({"who": "CustomerID"})) == ["3", "4"]


def test_files_frames_and_ids_add_up(tmp_path):
    for customer in "ab":
        (tmp_path / f"{customer}.csv").write_text(f"customer_id\n{customer}\nnobody\n")
    entries = [str(tmp_path / "a.csv"), tmp_path / "b.csv", "c", pl.DataFrame({"id": ["d"]})]
    with warned("do-not-contact-unmatched"):
        assert barred(list("abcdef"), entries) == list("abcd")


def test_every_batch_of_customers_is_searched():
    batches = customer_ids(["a", "b"], ["c", "123456789012"])
    suppression = read_suppression_list(batches, ["a", "c", "1.23457E+11"], "utf-8")
    assert suppression.ids.to_list() == ["123456789012", "a", "c"]
    assert suppression.unmatched == 0


def test_every_sheet_counts(tmp_path):
    def workbook(notes):
        sheets = {
            "Email": [["customer_id"], ["a"]],
            "Empty": [],
            "Phone": [["b"], ["c"]],
            "Notes": [["who", "why"], notes],
        }
        with Workbook(tmp_path / "no.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return tmp_path / "no.xlsx"

    with warned("do-not-contact-sheet-skipped"):
        assert barred(list("abcdef"), workbook(["Sales", "keeps this file"])) == list("abc")
    for person in ("d", "d@x.example"):
        with refused("do-not-contact-sheet-skipped", "'Notes' with no column 'customer_id'"):
            barred(list("abcdef"), workbook([person, "asked"]))


def test_rounded_ids_bar_whomever_they_could_be():
    ids = ["123456789012", "123457200000", "223456789012", "1234567890123456", "1234567890123556"]
    with warned("rounded-ids") as texts:
        suppression = suppress(ids, ["1.23457E+11", "1234567890123450", "9,9E+11"])
    assert suppression.ids.to_list() == [ids[0], ids[3], ids[1]]
    assert (suppression.entries, suppression.unmatched) == (3, 1)
    assert "3 customers" in texts[0]


@settings(max_examples=20)
@given(st.integers(10**11, 10**19))
def test_however_excel_rounds_an_id_its_customer_is_barred(number):
    digits = str(number)
    cut = digits[:15].ljust(len(digits), "0")
    for written in (f"{number:.5E}", f"{number:.2E}", f"{number:.6G}", cut, f"{float(cut):.14e}"):
        assert barred([digits, "7"], [written]) == [digits]
        assert barred([written, "7"], [digits]) == [written]


def test_a_plan_obeys_every_file_of_its_flags_and_settings(command, scored):
    run = evaluate(scored, score="good", out="run")
    active = scored[:6].drop("churned").with_columns(customer_id=pl.Series(list("abcdef")))
    active.write_csv("active.csv")
    for customer in "abcd":
        Path(f"{customer}.csv").write_text(f"customer_id\n{customer}\nnobody\n")
    for customer in "cd":
        Path(f"{customer}.toml").write_text(f'do_not_contact = "{customer}.csv"')
    flags = ["--do-not-contact", "a.csv", "--do-not-contact", "b.csv"]
    flags += ["--config", "c.toml", "--config", "d.toml", "--out", "list.csv", "--json"]
    flags += ["--offer", "free:cost=0,contact_cost=0", "--control", "0.5"]
    printed = json.loads(command("plan", "run", "active.csv", *flags)[1])
    listed = read_assigned("list.csv")
    assert set(listed["customer_id"]) == {"e", "f"}
    assert listed["control"].sum() == 1  # so the barred are not in the control group either
    assert (printed["do_not_contact"], printed["do_not_contact_unmatched"]) == (4, 1)
    assert "1 of them matched no customer" in printed["verdict"]

    mixed = ["a.csv", Path("b.csv"), "c", pl.DataFrame({"id": ["d"]})]
    free = Offer("free", cost=0, contact_cost=0)
    listed = plan(run, active, offers=free, do_not_contact=mixed).contacts
    assert set(listed["customer_id"]) == {"e", "f"}
