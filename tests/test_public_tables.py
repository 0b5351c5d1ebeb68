"""Published numbers, and the whole job on real tables."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

from eprofits import Economics
from shared import shared


@pytest.mark.parametrize(
    ("model", "published"),
    [
        (
            LGBMClassifier(random_state=42, verbose=-1, n_jobs=1),
            {("trr", 1): 8_421_249, ("arr", 1): 6_746_884},
        ),
        (
            GradientBoostingClassifier(random_state=42),
            {("trr", 1): 8_518_455, ("trr", 0.2): 511_788, ("arr", 0.2): 268_062},
        ),
    ],
)
def test_published_profits(model, published):
    table = pd.read_csv(shared("data/ibm-telco.csv")).drop(columns="customerID")
    table = table.replace(["No internet service", "No phone service"], "No")
    table["TotalCharges"] = pd.to_numeric(table["TotalCharges"], errors="coerce").fillna(0)
    for name in table.select_dtypes(exclude="number"):
        table[name] = np.unique(table[name], return_inverse=True)[1]
    y = table.pop("Churn")
    table["R"] = table["MonthlyCharges"] * (table["tenure"] + 1)
    train, test, y_train, y_test = train_test_split(table, y, test_size=0.3, random_state=42)
    model.fit(train, y_train)
    for (rate, top), profit in published.items():
        economics = Economics(revenue="R", tenure="tenure", min_contact_cost=0, retention_rate=rate)
        scorer = economics.fit(train, y_train).scorer(threshold=0.5, top=top, per_customer=False)
        assert scorer(model, test, y_test) == pytest.approx(profit, abs=1)


QUICK = ["--models", "logit,lgbm", "--folds", 3, "--jobs", 1, "--json"]


@pytest.mark.parametrize(
    ("name", "excluded"),
    [
        ("ibm-telco.csv", {"customerID"}),
        pytest.param(
            "maven-telecom.csv",
            {"Customer ID", "Churn Category", "Churn Reason"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_no_flags_are_needed(command, name, excluded):
    quicker = ("--folds", 2, "--jobs", 1)  # which say nothing about the table
    status, out, _ = command("compare", shared(f"data/{name}"), *quicker, "--out", "run", "--json")
    result = json.loads(out)
    assert (status, result["customers"], result["churners"]) == (0, 7043, 1869)
    assert result["excluded"].keys() == excluded
    assert result["models"][0]["e_profits"] >= 1.10 * result["baselines"]["everyone"]


@pytest.mark.parametrize(
    ("name", "flags", "customers", "excluded", "warned"),
    [
        ("ibm-telco.csv", [], 7043, {"customerID"}, []),
        (
            "maven-telecom.csv",
            [],
            7043,
            {"Churn Category", "Churn Reason"},
            ["negative for 120 customers"],
        ),
        ("iranian-telecom.csv", [], 3150, set(), ["300 duplicate rows"]),
        (
            "saas-ravenstack.csv",
            ["--as-of", "2024-12-31"],
            5000,
            {"start_date", "end_date", "account_id"},
            ["zero for 778 customers"],
        ),
    ],
)
def test_check_finds_the_traps(command, name, flags, customers, excluded, warned):
    path = shared(f"data/{name}")
    checked = json.loads(command("check", path, *flags, "--out", "settings.toml", "--json")[1])
    compared = json.loads(command("compare", path, "--config", "settings.toml", *QUICK)[1])
    for found in (checked, compared):
        assert found["customers"] == customers
        assert found["excluded"].keys() >= excluded
        assert [each for each in warned if each not in " ".join(found["warnings"])] == []


def test_the_subscriptions_of_an_account_stay_together(command):
    path = shared("data/saas-ravenstack.csv")
    checked = json.loads(command("check", path, "--as-of", "2024-12-31", "--json")[1])
    assert checked["roles"]["group"] == "account_id"


def test_blank_charges_are_counted_and_the_rest_stay_numbers(command):
    out = command("check", shared("data/ibm-telco.csv"))[1]
    assert "TotalCharges feature numbers 6,530 11 " in " ".join(out.split())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_with_shuffled_labels_no_model_beats_the_baselines(command, seed):
    table = pd.read_csv(shared("data/ibm-telco.csv"))
    table.assign(Churn=np.random.default_rng(seed).permutation(table["Churn"])).to_csv(
        "shuffled.csv"
    )
    found = json.loads(command("compare", "shuffled.csv", *QUICK)[1])
    assert found["beat_baselines"] == []
    assert "No model clearly earns more than you could without one" in found["verdict"]


@pytest.mark.slow
def test_savings_policies_go_to_a_list_without_what_was_measured_on_leaving(command):
    path = shared("data/savings-policies.csv")
    given = ("--revenue", "risk.premium", "--revenue-unit", "year")
    found = json.loads(command("prepare", path, *given, "--json")[1])
    assert (found["customers"], found["churners"], found["as_of"]) == (21_921, 8041, "2008-01-01")
    assert sum("relvar" in name for name in found["excluded"]) == 20
    assert "lapse.reason" in found["excluded"]
    assert {"underwriting.age", "face.amount", "gender"} <= set(found["features"])
    pd.read_csv(path)[::8].to_csv("some.csv", index=False)
    assert command("compare", "some.csv", *given, *QUICK, "--out", "run")[0] == 0
    free = ("--offer", "mail:cost=0,contact_cost=0.1", "--out", "list.csv", "--json")
    planned = json.loads(command("plan", "run", "some.csv", *free)[1])
    assert planned["customers"] == (pd.read_csv("some.csv")["lapse.reason"] == "In force").sum()
    assert len(pd.read_csv("list.csv")) == planned["contacted"] > 0


def test_ravenstack_as_a_history_has_no_signal(command):
    path = shared("data/saas-ravenstack.csv")
    found = json.loads(command("compare", path, "--horizon", 3, *QUICK, "--out", "run")[1])
    assert found["verdict"].startswith("No model clearly earns more than you could without one.")
    assert "no better than chance" in found["verdict"]
    assert found["roles"]["id"] == "subscription_id"
    planned = json.loads(command("plan", "run", path, "--out", "list.csv", "--json")[1])
    assert planned["customers"] == 3814  # of 4,514 that run, 700 are trials
    assert "Do not count on this forecast." in planned["verdict"]
