import json
import tomllib

import numpy as np
import polars as pl
import pytest

from eprofits import check, evaluate
from messages import codes, refused, warning

LEFT = pl.col("churned") == "Yes"


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("refund", LEFT * 50 + pl.col("usage_hours") / 100, "gives the label away"),
        ("balance", ~LEFT * 50 + pl.col("usage_hours") / 100, "gives the label away"),
        ("next_bill", pl.when(~LEFT).then("monthly_revenue"), "gives the label away"),
        ("cancelled", LEFT & (pl.int_range(pl.len()) % 2 == 0), "label"),
        ("churn_score", pl.col("noisy"), "earlier model's score"),
        ("Churn Score", (100 * pl.col("noisy")).round(), "earlier model's score"),
    ],
)
def test_columns_that_mislead_are_left_out_unless_kept(scored, name, values, reason):
    table = scored.with_columns(values.alias(name)).drop("good", "noisy", "useless")
    found = check(table).to_dict()
    assert reason in found["excluded"][name]
    assert found["excluded"].keys() == {"customer_id", "cancel_reason", name}
    features = check(table, keep=name, drop="age").to_dict()["features"]
    assert {*features} ^ {*found["features"]} == {name, "age"}


def test_what_looks_wrong_is_counted(customers):
    row = pl.int_range(pl.len())
    table = customers.with_columns(
        monthly_revenue=pl.when(row < 7).then(-1.0).when(row >= 9).then("monthly_revenue")
    )
    checked = check(pl.concat([table, table[-4:]]))
    assert checked.to_dict()["customers"] == len(customers) - 2
    counts = {
        "missing-values": "2 rows where 'monthly_revenue'",
        "repeated-rows-dropped": "4 rows",
        "negative-values": " 7 ",
    }
    for code, count in counts.items():
        assert codes(checked).count(code) == 1
        assert count in warning(checked, code)
    repeated = customers.with_columns(pl.col("customer_id").replace("C000002", "C000001"))
    assert "in 1 row" in warning(check(repeated), "repeated-ids")


def test_values_are_those_of_evaluate(scored):
    found, study = check(scored).to_dict(), evaluate(scored, score="good")
    assert found["units"] == {"tenure": "months", "revenue": "month"}
    assert found["mean_clv"] == pytest.approx(np.mean(study.predictions["clv"].to_numpy()))
    assert found["share_at_retention_cap"] == study.to_dict()["share_at_retention_cap"]


def test_the_settings_file_repeats_the_reading(command, scored, tmp_path):
    table = scored.rename({"churned": 'St"ate', "tenure_months": "Dauer", "city": "Städte"})
    table = table.with_columns(pl.col('St"ate').replace({"Yes": "weg", "No": "da"}))
    (tmp_path / "a.csv").write_text(table.write_csv(separator=";"), encoding="cp1252")
    flags = ["--label", 'St"ate', "--churned", "weg", "--tenure", "Dauer", "--tenure-unit", "weeks"]
    flags += ["--encoding", "cp1252", "--margin", 0.4, "--drop", "Städte"]
    status, out, err = command("check", "a.csv", *flags, "--out", "a.toml")
    assert status == 0, err
    assert "Dauer" in out
    assert tomllib.loads((tmp_path / "a.toml").read_text("utf-8"))["margin"] == 0.4
    typed, read = (
        json.loads(command("evaluate", "a.csv", "--score", "good", "--json", *each)[1])
        for each in (flags, ["--config", "a.toml"])
    )
    assert read["models"] == typed["models"]
    assert command("check", "a.csv", *flags, "--out", "a.toml")[0] == 2


def test_a_row_of_units_gives_the_units(customers):
    table = customers.select("churned", tenure="tenure_months", revenue="monthly_revenue")
    units = pl.DataFrame([[None, "years", "USD per quarter"]], table.columns, orient="row")
    found = check(pl.concat([units.cast(pl.String), table.cast(pl.String)])).to_dict()
    assert found["units"] == {"tenure": "years", "revenue": "quarter"}


@pytest.mark.parametrize(("form", "zero"), [("$ {}", " $ -  "), ("{} kr", "0"), ("Rs. {}", "0")])
def test_money_as_accountants_write_it(customers, form, zero):
    revenue = [0.0, *customers["monthly_revenue"][1:]]
    written = [zero, *map(form.format, revenue[1:])]
    clean, found = (
        check(customers.with_columns(monthly_revenue=pl.Series(each))).to_dict()
        for each in (revenue, written)
    )
    assert found["mean_clv"] == clean["mean_clv"]


def test_a_folder_loses_no_file(customers, tmp_path):
    for name, part in zip(
        ["a.parquet", "b.PARQ", "000_0"], customers.iter_slices(500), strict=True
    ):
        part.write_parquet(tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    assert check(tmp_path).to_dict()["customers"] == 1500
    customers.write_csv(tmp_path / "more.csv")
    with refused("mixed-folder", "also holds 'more.csv'"):
        check(tmp_path)
