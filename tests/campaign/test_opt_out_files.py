"""A do-not-contact file bars the right customers, or stops the plan."""

import polars as pl
import pytest

from eprofits.campaign._suppression_list import read_suppression_list
from eprofits.data._ids import ID, CustomerIds
from eprofits.io._partitioned_frame import PartitionedFrame
from messages import refused, warned

IDS = [f"CUS-{number:04}" for number in range(1, 21)]


def barred(entries, ids=IDS, **options):
    customers = CustomerIds(PartitionedFrame.from_batches([pl.DataFrame({ID: ids})]), "customer_id")
    return read_suppression_list(customers, entries, "utf-8", **options).ids.to_list()


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="no.csv"):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    return write


def test_each_list_must_match_somebody_unless_that_is_not_expected(file):
    good = file("customer_id", IDS[0], name="good.csv")
    for strangers in (file("customer_id", "CUS-0099"), "CUS-0099"):
        with refused("do-not-contact-unmatched", "'CUS-0099'.*'CUS-0001'"):
            barred([good, strangers])
        with warned("do-not-contact-unmatched"):
            assert barred([good, strangers], allow_unmatched=True) == IDS[:1]


def test_a_list_with_no_ids_is_refused(file):
    frame = pl.DataFrame(schema={"customer_id": pl.String, "opted_out": pl.Boolean})
    for empty in (file("customer_id"), [], frame):
        with refused("do-not-contact-empty"):
            barred(empty)
        assert barred(empty, allow_unmatched=True) == []


def test_many_former_customers_are_no_fault():
    former = [f"CUS-{number:04}" for number in range(100, 200)]
    with warned("do-not-contact-unmatched"):
        assert barred([IDS[0], *former]) == IDS[:1]


@pytest.mark.parametrize("others", [["0003", "4", "5"], ["a@x.example", "b@x.example"]])
def test_ids_that_are_mostly_written_another_way_are_refused(others):
    with refused("do-not-contact-unmatched", f"{len(others)} of its {len(others) + 1} ids"):
        barred([IDS[0], *others])


def test_an_id_without_its_prefix_still_bars_its_customer():
    with warned("ids-without-prefix"):
        assert barred([*IDS[:2], "3"]) == IDS[:3]
    with warned("ids-without-prefix"):
        assert barred(["0001", "0002"], allow_unmatched=True) == IDS[:2]
    with warned("ids-without-prefix"):
        assert barred(["1", "C2"], ids=[1, 2, 3]) == [1, 2]


def test_ids_that_differ_by_case_are_different_customers():
    accounts = ["001Dx0A", "001Dx0a", "001Dx0B", "001Dx0b", "001Dx0C"]
    assert barred(["001Dx0a"], accounts) == ["001Dx0a"]
    with warned("do-not-contact-unmatched"):
        assert barred(["001Dx0a", "001Dx0c"], accounts) == ["001Dx0a"]
    with warned("respelt-ids"):  # this list has lost its case, so either may have opted out
        assert barred(["001dx0a"], accounts) == ["001Dx0A", "001Dx0a"]


def test_one_address_that_was_entered_twice_does_not_make_case_matter_to_an_opt_out():
    addresses = ["Al@x.example", "al@x.example", *(f"user{n}@x.example" for n in range(200))]
    with warned("respelt-ids"):
        assert barred(["User7@x.example"], addresses) == ["user7@x.example"]


@pytest.mark.parametrize("header", ["opted_out", "Do Not Contact", "HasOptedOutOfEmail", "DNC"])
@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("1", "0"), ("Ja", "Nein")])
def test_a_column_that_says_who_opted_out_bars_only_them(file, header, yes, no):
    rows = [f"{IDS[0]},{yes},{no}", f"{IDS[1]},{no},{yes}", f"{IDS[2]},{yes},{yes}"]
    assert barred(file(f"customer_id,{header},is_vip", *rows)) == [IDS[0], IDS[2]]


def test_any_row_and_any_channel_bars():
    table = {
        "customer_id": [IDS[0], IDS[0], IDS[1], IDS[2]],
        "email_opt_out": [True, False, False, False],
        "do_not_call": [False, False, True, False],
    }
    assert barred(pl.DataFrame(table)) == IDS[:2]
    assert barred(pl.DataFrame(table)[3]) == []  # nobody has opted out, and the file says so


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("marketing_consent", ["true", "false", "true"]),
        ("marketing_consent", ["true", "true", "true"]),
        ("not_opted_out", ["1", "0", "0"]),
        ("flag", ["Y", "N", "N"]),
        ("opted_out", ["true", "false", ""]),
        ("opted_out", ["x", "", ""]),
        ("status", ["subscribed", "unsubscribed", "subscribed"]),
        ("unsubscribed_at", ["2024-01-05", "", ""]),
    ],
)
def test_a_column_whose_meaning_is_in_doubt_is_refused(file, header, cells):
    rows = [f"{customer},{cell}" for customer, cell in zip(IDS, cells, strict=False)]
    with refused("do-not-contact-unclear", header):
        barred(file(f"customer_id,{header}", *rows))


def test_columns_that_only_describe_an_opt_out_change_nothing(file):
    header = "customer_id,opt_out_date,opt_out_reason,marketing_consent"
    path = file(header, f"{IDS[0]},2024-01-05,,false", f"{IDS[1]},2024-02-05,asked,false")
    assert barred(path) == IDS[:2]
