"""``join=`` adds another table's columns by a key that it finds, or says why it cannot."""

import sqlite3
from contextlib import closing

import pandas as pd
import polars as pl
import pytest

import eprofits
from eprofits.api._reading import read_source
from eprofits.campaign._suppression_columns import find_opt_outs, read_suppression_columns
from eprofits.data._headers import role_candidates
from eprofits.data._ids import ID, CustomerIds
from eprofits.data.joins._joined_source import open_source
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._source import Source
from eprofits.settings._commands import CheckSettings
from messages import codes, refused, warning

pytestmark = pytest.mark.filterwarnings("ignore::eprofits.DataWarning")


def joined(main, join, **options):
    if isinstance(main, dict):
        main = pl.DataFrame(main)
    if isinstance(join, dict):
        join = {name: pl.DataFrame(table) for name, table in join.items()}
    return read_source(CheckSettings(main, join=join, **options))


def written(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return [folder / f"{name}.csv" for name in texts]


@pytest.mark.parametrize("spell", [str, "x_{}".format], ids=["numbers", "codes"])
def test_a_warehouse_copy_is_joined_table_by_table(tmp_path, spell):
    one, two, three = map(spell, (1, 2, 3))
    main, *others = written(
        tmp_path,
        subscription_history=f"id,customer_id,created_at\n{one},{three},2024-01-01\n"
        f"{two},{one},2024-01-02\n{three},{one},2024-01-03\n",
        subscription_item=f"id,subscription_id,price_id,quantity\n{one},{two},{one},5\n"
        f"{two},{three},{one},6\n{three},{one},{two},7\n",
        plan=f"id,amount\n{two},200\n{one},100\n",
        customer=f"id,email,created_at\n{one},a@x.org,2020-01-01\n{two},b@x.org,2020-01-02\n"
        f"{three},c@x.org,2020-01-03\n",
    )
    frame = joined(main, others).frame
    assert frame["quantity"].to_list() == [7, 5, 6]
    assert frame["amount"].to_list() == [200, 100, 100]
    assert frame["email"].to_list() == ["c@x.org", "a@x.org", "a@x.org"]
    assert role_candidates("start", frame.columns) == ["created_at"]
    assert role_candidates("id", frame.columns) == ["id", "customer_id"]


def test_ids_match_as_a_spreadsheet_leaves_them():
    main = {"customer": ["007", "AB1", None, "nan"], "mrr": [1, 2, 3, 4]}
    crm = {"Customer ID": ["7.0", "ab1", None, "nan"], "owner": ["Al", "Bo", "Cy", "Di"]}
    table = joined(main, {"crm": crm})
    assert table.frame.columns == ["customer", "mrr", "owner"]
    assert table.frame["owner"].to_list() == ["Al", "Bo", None, None]
    (partly,) = [note for note in table.warnings if note.code == "join-partly-matched"]
    assert "2 of 4 rows" in partly.message


def test_a_pandas_key_with_gaps_matches_and_rows_keep_their_positions():
    main = pd.DataFrame({"plan_id": [2, None, None, 1], "mrr": [5, None, 6, 7]})
    table = joined(main, {"plans": {"id": [1, 2], "tier": ["low", "high"]}})
    assert table.frame["tier"].to_list() == ["high", None, "low"]
    assert (table.positions.tolist(), table.size) == ([0, 2, 3], 4)


def test_each_file_keeps_its_decimal_mark_its_dates_and_its_lines(tmp_path):
    main, other = written(
        tmp_path,
        main="customer_id,mrr,start\na,1.250,12/31/2024\nb,2.5,01/02/2024\n",
        crm="customer_id;spend;seen\nb;1.250;01/02/2024\na;3;02/02/2024\nc;2,5;31/12/2024\n",
    )
    frame = joined(main, other).frame
    assert frame["mrr"].to_list() == [1.25, 2.5]
    assert frame["spend"].to_list() == [3, 1250]
    assert frame["seen"].to_list() == ["2024-02-02", "2024-02-01"]

    other.write_text("customer_id,seen\na,01/02/2024\nb,03/02/2024\n")
    with refused("ambiguous-date-order", match="'crm'"):
        joined(main, other)
    assert joined(main, other, date_order="day-first").frame["seen"][0] == "2024-02-01"
    other.write_text("customer_id,seats\nc,1\nb,2\na,many\n")
    with refused("text-among-numbers", match="'crm'.*line 4"):
        joined(main, other)


def test_a_join_that_would_repeat_rows_is_refused_but_a_copy_is_no_repeat():
    main = {"customer_id": ["a", "b"], "mrr": [1, 2]}
    crm = {"customer_id": ["a", "a", "b", "z", "z"], "owner": ["Al", "Al", "Bo", "Cy", "Di"]}
    assert joined(main, {"crm": crm}).frame["owner"].to_list() == ["Al", "Bo"]
    crm["owner"][1] = "Ed"
    with refused("join-repeats-rows", match="1 value: 'a'"):
        joined(main, {"crm": crm})


def test_two_shared_ids_must_agree():
    main = {"user_id": [1, 2, 2], "subscription_id": [1, 2, 2]}
    other = {"subscription_id": [2, 1], "user_id": [2, 1], "tier": ["high", "low"]}
    assert joined(main, {"more": other}).frame.columns == [*main, "tier"]
    other["user_id"] = [1, 2]
    with refused("unclear-join-key", match="disagree in 3 rows"):
        joined(main, {"more": other})
    frame = joined(main, {"more": other}, join_on="user_id").frame
    assert frame["tier"].to_list() == ["high", "low", "low"]


def test_small_numbers_that_overlap_are_no_key_until_they_are_named():
    main = {"id": [1, 2, 3], "customer_id": [3, 1, 2]}
    other = {"id": [1, 2, 3], "owner": ["Al", "Bo", "Cy"]}
    with refused("unclear-join-key", match="export:customer_id=id"):
        joined(main, {"export": other})
    for tables, key in [({"export": other}, "export:customer_id=id"), ({"accounts": other}, ())]:
        assert joined(main, tables, join_on=key).frame["owner"].to_list() == ["Cy", "Al", "Bo"]


def test_a_table_that_hardly_matches_or_has_no_key_is_refused():
    main = {"customer_id": [f"c{number}" for number in range(50)], "status": ["a", "b"] * 25}
    few = {"crm": {"customer_id": ["c1", "z"], "owner": ["Al", "Bo"]}}
    with refused("join-unmatched", match="1 of 50"):
        joined(main, few)
    assert joined(main, few, join_on="customer_id").frame["owner"].count() == 1
    with refused("join-unmatched"):
        joined(main, few, join_on="customer_id=owner")
    with refused("no-join-key"):
        joined(main, {"crm": {"status": ["a", "b"], "owner": ["Al", "Bo"]}})


@pytest.mark.parametrize("name", ["accounts", "customer"])
def test_a_joined_column_takes_no_role_from_the_main_table(name):
    main = {"customer_id": ["a", "b"], "status": ["x", "y"], "amount": [1, 2]}
    other = {"id": ["a", "b"], "Status": ["p", "q"], "annual_revenue": [8, 9]}
    columns = joined(main, {name: other}).frame.columns
    assert len(columns) == 5
    assert columns[3].startswith(f"{name}.Status")
    assert role_candidates("label", columns) == ["status"]
    assert role_candidates("revenue", columns) == []


def test_the_status_in_a_crm_does_not_overrule_the_dates_of_leaving():
    main = {"customer_id": ["a", "b"], "end_date": ["2024-01-31", None]}
    crm = {"customer_id": ["a", "b"], "status": ["open", "lead"]}
    assert joined(main, {"crm": crm}).frame.columns[-1] == "crm.status"


def test_a_renamed_file_gives_its_columns_the_names_of_the_run():
    main = pl.DataFrame({"customer_id": ["a", "b"], "tier": ["x", "y"]})
    settings = CheckSettings(main, join={"crm-feb": main})
    source = open_source(main, settings, trained={"crm-jan": ["crm-jan.tier"]})
    assert source.header == ["customer_id", "tier", "crm-jan.tier"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """Simulated customers in two files, and the run that compare made of them."""
    folder = tmp_path_factory.mktemp("joins")
    whole = eprofits.simulate_customers(500, seed=3).drop("cancel_reason", "city")
    moved = whole.columns[3:5]
    crm = whole.select("customer_id", *moved, owner=pl.lit("Al"), lost=pl.col("churned"))
    whole.drop(moved).write_csv(folder / "customers.csv")
    crm.reverse().write_csv(folder / "crm.csv")
    study = eprofits.compare(
        folder / "customers.csv",
        join=folder / "crm.csv",
        economics=eprofits.Economics(accept_rate=0.5, offer_rate=0.01, contact_rate=0),
        models="logit",
        folds=2,
        jobs=1,
        out=folder / "run",
    )
    return folder, whole, crm, study


def listed(plan):
    return plan.contacts["customer_id"].to_list()


def test_a_joined_column_is_screened_and_planned_from_as_any_other(split):
    folder, whole, crm, _ = split
    main = folder / "customers.csv"
    checked = eprofits.check(main, join=folder / "crm.csv").to_dict()
    assert "Joined 'crm' by 'customer_id'" in checked["verdict"]
    assert "lost" in checked["excluded"]
    assert set(crm.columns[1:3]) <= set(checked["features"])

    plan = eprofits.plan(folder / "run", main, join=crm, carry="owner")
    assert listed(plan) == listed(eprofits.plan(folder / "run", whole)) != []
    assert set(plan.contacts["owner"]) == {"Al"}
    with refused("missing-column", match="joined table 'crm'.*join="):
        eprofits.plan(folder / "run", main)
    with refused("output-is-input"):
        eprofits.plan(folder / "run", main, join=folder / "crm.csv", out=folder / "crm.csv")


def test_a_settings_file_holds_the_join(split, command, tmp_path):
    folder, *_ = split
    main = str(folder / "customers.csv")
    config = str(tmp_path / "settings.toml")
    join = ["--join", str(folder / "crm.csv"), "--join-on", "customer_id"]
    assert command("check", main, *join, "--out", config)[0] == 0
    status, _, err = command("plan", str(folder / "run"), main, "--config", config)
    assert status == 0, err


def test_a_column_bars_whoever_it_does_not_free(split, tmp_path):
    _, whole, _, study = split
    first, second, third, *others = listed(eprofits.plan(study, whole))
    ids = pl.col("customer_id")
    flags = whole.select(ids, stop=pl.when(ids != second).then(ids == first)).filter(ids != third)

    plan = eprofits.plan(study, whole, join=flags, do_not_contact=["stop", others[0]])
    assert listed(plan) == others[1:]
    assert "2 active customers" in warning(plan, "do-not-contact-unknown")
    unasked = eprofits.plan(study, whole, join=flags.rename({"stop": "Do Not Contact"}))
    assert listed(unasked) == others

    main = whole.with_columns(stop=ids == first)
    assert listed(eprofits.plan(study, main.lazy(), do_not_contact="stop"))[0] == second
    with closing(sqlite3.connect(tmp_path / "crm.db")) as connection:
        main.select("customer_id", "stop").to_pandas().to_sql("flags", connection, index=False)
        whole.to_pandas().to_sql("customers", connection, index=False)
    plan = eprofits.plan(
        study, tmp_path / "crm.db", table="customers", join="flags", do_not_contact="stop"
    )
    assert listed(plan)[0] == second
    assert "do-not-contact-unknown" not in codes(plan)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("stop", ["yes", "maybe"]), ("stop", ["yes", None]), ("marketing_consent", ["yes", "no"])],
)
def test_a_column_that_does_not_say_who_opted_out_is_refused(split, name, cells):
    _, whole, _, study = split
    with refused("do-not-contact-unclear", match=name):
        eprofits.plan(study, whole.with_columns(pl.Series(name, cells * 250)), do_not_contact=name)


def test_one_true_among_a_customers_rows_bars_them():
    rows = pl.DataFrame({"id": [1, 1, 2, 2, 3], "stop": [True, False, None, False, False]})
    active = CustomerIds(PartitionedFrame.from_batches([pl.DataFrame({ID: [1, 2, 3]})]), "id")
    opt_outs = find_opt_outs("stop", Source(rows), "id")
    (column,) = read_suppression_columns(opt_outs, active)
    assert column.opted_out.to_list() == ["1"]
