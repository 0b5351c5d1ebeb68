"""A do-not-contact file bars the right customers, or stops the plan."""

import polars as pl
import pytest

from eprofits import Offer, evaluate, plan
from eprofits.campaign._suppression_list import read_suppression_list
from eprofits.data._ids import ID, CustomerIds
from eprofits.io._partitioned_frame import PartitionedFrame
from messages import codes, refused, warned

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


@pytest.fixture(scope="module")
def run(scored):
    return evaluate(scored.drop("customer_id"), score="good")


FREE = Offer("free", cost=0, contact_cost=0, accept_rate=0.3)


def test_a_plan_needs_an_id_where_a_column_could_be_one(run, scored):
    table = scored.rename({"customer_id": "pol_num"})
    with refused("no-id-column", "'pol_num'.*`id=`"):
        plan(run, table, offers=FREE)
    assert plan(run, table, offers=FREE, id="pol_num").contacts.columns[0] == "pol_num"
    assert "no-id-column" in codes(plan(run, table.drop("pol_num"), offers=FREE))
    with refused("no-id-column", "do-not-contact"):
        plan(run, table.drop("pol_num"), offers=FREE, do_not_contact=["17"])


def test_a_list_of_former_customers_is_sound(run, scored):
    former = scored.filter(churned="Yes").select("customer_id")
    chosen = plan(run, scored, offers=FREE, do_not_contact=former).to_dict()
    assert (chosen["do_not_contact"], chosen["do_not_contact_unmatched"]) == (0, 0)
    active = scored.filter(churned="No")
    with refused("do-not-contact-unmatched", "`allow_unmatched_opt_outs=`"):
        plan(run, active, offers=FREE, do_not_contact=former)
    expected = plan(run, active, offers=FREE, do_not_contact=former, allow_unmatched_opt_outs=True)
    assert len(expected) == len(active)


def test_the_offer_is_not_blamed_where_all_who_would_pay_are_barred(run, scored):
    offer = Offer("call", cost=0, contact_cost=10, accept_rate=0.3)
    paying = plan(run, scored, offers=offer).contacts.select("customer_id")
    chosen = plan(run, scored, offers=offer, do_not_contact=paying)
    assert len(chosen) == 0 < len(paying) < 1000
    assert chosen.to_dict()["barred_worth_contacting"] == len(paying)
    assert not chosen.to_dict()["paying_terms"]
    assert "kept off the list by the do-not-contact list" in chosen.verdict
    assert "No offer is expected" not in chosen.verdict + chosen.to_html()
