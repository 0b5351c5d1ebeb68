"""A control group is on no contact list, and is paired only with the list of its own plan."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from eprofits import audit, learn
from eprofits.io._source import Source
from messages import refused, warned


def spend(contacts, scored, **options):
    audited = audit(contacts, scored, **options).to_dict()
    return audited["contacted"], audited["control"], pytest.approx(audited["spend"], rel=1e-3)


@pytest.mark.parametrize(
    ("out", "beside"),
    [
        ("list.csv", "list-control.csv"),
        ("list.xlsx", "list-control.xlsx"),
        ("crm.db#list", "crm.db#list_control"),
        ("crm.db", "crm.db#contacts_control"),
    ],
)
def test_it_is_written_beside_the_list_and_found_there(planned, scored, out, beside):
    chosen = planned(ledger=None, out=out)
    assert (len(chosen), len(chosen.contacts), len(chosen.control_group)) == (99, 99, 43)
    sent = Source(out.replace("crm.db", "crm.db#contacts") if out == "crm.db" else out).read().frame
    held = Source(beside).read().frame
    assert sent["customer_id"].equals(chosen.contacts["customer_id"])
    assert held["customer_id"].equals(chosen.control_group["customer_id"])
    assert not set(sent["customer_id"]) & set(held["customer_id"])
    assert spend(out, scored) == spend(chosen, scored)


def test_a_list_without_its_own_control_group_is_refused(planned, scored):
    chosen = planned(ledger=None)
    chosen.save("list.csv")
    # The same run and day, and even the same customers with other values.
    for changes in ({"seed": 1}, {"margin": 0.31}):
        planned(ledger=None, out="other.csv", force=True, **changes)
        shutil.copy("other-control.csv", "list-control.csv")
        for command in (audit, learn):
            with refused("control-group-of-another-plan", match="list-control.csv"):
                command("list.csv", scored)
        with refused("control-group-without-list"):
            audit("list.csv", scored, control_in="other-control.csv")
    Path("list-control.csv").unlink()
    for contacts in ("list.csv", chosen.contacts):
        for command in (audit, learn):
            with refused("control-group-absent"):
                command(contacts, scored)
    assert spend("list.csv", scored, control_in=chosen.control_group) == spend(chosen, scored)


def test_a_list_that_a_spreadsheet_saved_again_still_finds_it(planned, scored):
    chosen = planned(ledger=None, out="list.csv")
    pl.read_csv("list.csv").with_columns(date=pl.lit("31/01/2025")).write_excel("list.xlsx")
    assert spend("list.xlsx", scored) == spend(chosen, scored)


def test_a_plan_without_one_leaves_no_earlier_one_beside_its_list(planned):
    planned(ledger=None, control=0, out="list.csv")
    assert not Path("list-control.csv").exists()
    planned(ledger=None, out="list.csv", force=True)
    planned(ledger=None, control=0, out="list.csv", force=True)
    assert pl.read_csv("list-control.csv").is_empty()


def test_it_goes_on_the_list_only_when_that_is_named_as_its_place(planned, scored):
    chosen = planned(ledger=None, out="list.csv", control_out="list.csv")
    assert pl.read_csv("list.csv")["control"].to_list() == [False] * 99 + [True] * 43
    assert "remove its last 43 rows" in chosen.verdict
    assert spend("list.csv", scored) == spend(chosen, scored)


def test_a_list_in_a_table_has_a_page_that_replaces_no_other_file(planned):
    page = Path("crm-calls.html")
    for budget in (900, 500):
        chosen = planned(ledger=None, out="crm.db#calls", budget=budget, force=True)
        assert page.read_text("utf-8") == chosen.to_html()
    page.write_text("mine")
    with warned("page-not-written"):
        chosen = planned(ledger=None, out="crm.db#calls", force=True)
    assert page.read_text() == "mine"
    assert len(Source("crm.db#calls").read().frame) == len(chosen)
