"""Discounts, offers for some customers, capacities for each owner, and key accounts."""

import json

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, InputError, Offer, audit, evaluate, learn, plan
from eprofits.cli import main
from eprofits.cli._flags import parse_offer

SIZE = 1200
DISCOUNT = Offer("discount", discount=0.2, months=3, contact_cost=1, accept_rate=0.4)
CALL = Offer("call", cost=0, contact_cost=5, accept_rate=0.3, capacity=20, capacity_per="owner")
PRO_ONLY = Offer("gift", cost=1, accept_rate=0.3, only="plan:pro")


@pytest.fixture(scope="module")
def past():
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 3, SIZE)
    return pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in range(SIZE)],
            "tenure": rng.integers(1, 60, SIZE),
            "annual_revenue": rng.integers(20, 400, SIZE) * 12.0,
            "plan": rng.choice(["Basic", "Pro", "Team"], SIZE),
            "owner": rng.choice(["Ann", "Bo", "Cy"], SIZE, p=[0.6, 0.3, 0.1]),
            "risk": risk,
            "churned": rng.random(SIZE) < risk,
        }
    )


ECONOMICS = Economics(revenue="annual_revenue", revenue_unit="year", margin=0.8)


def study_of(past, **options):
    return evaluate(past, score="risk", window=3, economics=ECONOMICS, **options)


@pytest.fixture(scope="module")
def run(past):
    return study_of(past.drop("owner"))


@pytest.fixture(scope="module")
def today(past):
    return past.drop("churned")


def test_a_discount_costs_its_share_of_each_customers_monthly_revenue(run, today):
    contacts = plan(run, today, offers=DISCOUNT, carry="annual_revenue").contacts
    assert len(contacts) > 100
    by_hand = 1 + 0.2 * 3 * contacts["annual_revenue"] / 12
    assert contacts["cost"].to_numpy() == pytest.approx(by_hand.to_numpy())


def test_a_study_prices_a_discount_as_the_same_amounts_in_a_column(past):
    priced = past.with_columns(worth=pl.col("annual_revenue") / 20)
    as_column = Offer("discount", cost="worth", contact_cost=1, accept_rate=0.4)
    one, other = (study_of(priced, offers=offer).table for offer in (DISCOUNT, as_column))
    assert one["e_profits"][0] == pytest.approx(other["e_profits"][0])


def test_a_discount_is_refused_where_only_lifetime_values_are_known(past):
    valued = past.rename({"annual_revenue": "clv"})
    with pytest.raises(InputError, match="only their lifetime value is known"):
        evaluate(valued, score="risk", window=3, offers=DISCOUNT)


def test_each_owner_gets_their_own_best_customers(run, today):
    unlimited = Offer("call", cost=0, contact_cost=5, accept_rate=0.3)
    everyone = plan(run, today, offers=unlimited, carry="owner").contacts
    by_hand = everyone.group_by("owner").head(20)
    contacts = plan(run, today, offers=CALL).contacts
    assert sorted(contacts["owner", "customer_id"].rows()) == sorted(
        by_hand["owner", "customer_id"].rows()
    )
    assert len(contacts) == 60


def test_the_owners_may_be_in_a_joined_table_which_lacks_some_customers(run, today, tmp_path):
    today["customer_id", "owner"].head(1150).write_csv(tmp_path / "crm.csv")
    chosen = plan(run, today.drop("owner"), join=tmp_path / "crm.csv", offers=CALL)
    assert chosen.contacts["owner"].value_counts()["count"].to_list() == [20, 20, 20]
    assert any("'owner' is empty for 50 current customers" in text for text in chosen.warnings)


def test_an_offer_goes_only_to_those_whom_it_names_also_when_exploring(run, today):
    offer = Offer("gift", cost=60, accept_rate=0.1, only="Plan: pro | TEAM")
    chosen = plan(run, today, offers=offer, explore=0.3, control=0.2, carry="plan")
    listed = pl.concat([chosen.contacts, chosen.control_group])
    assert set(listed["stratum"]) == {"best", "explore"}
    assert set(listed["plan"]) == {"Pro", "Team"}


@pytest.mark.parametrize("threshold", ["break-even", 0.3])
def test_a_study_keeps_to_an_offers_audience(past, threshold):
    study = study_of(past, offers=PRO_ONLY, threshold=threshold)
    is_listed = past["risk"] > (study.predictions["break_even"] if threshold != 0.3 else 0.3)
    assert study.table["contacted"][0] == (is_listed & (past["plan"] == "Pro")).sum() > 0


def test_a_stored_run_keeps_its_offers_for_the_plan(past, today, tmp_path):
    study = study_of(past, offers=CALL)
    assert study.table["contacted"][0] == 60
    offers = [Offer(**vars(DISCOUNT) | {"only": "plan:Pro"}), CALL]
    study = study_of(past, offers=offers, out=tmp_path / "run")
    stored = plan(tmp_path / "run", today)
    assert stored.contacts.equals(plan(study, today, offers=offers).contacts)
    assert set(stored.contacts["offer"]) == {"discount", "call"}


@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ({"only": "plan:Por"}, "value of 'plan' in the offer 'gift': 'Por'"),
        ({"only": "plan:Pro|Teem"}, "'Teem'"),
        ({"only": "plann:Pro"}, "column 'plann'"),
        ({"capacity": 5, "capacity_per": "onwer"}, "column 'onwer'"),
    ],
)
def test_a_mistyped_column_or_value_is_refused_by_name(past, run, today, terms, named):
    offer = Offer("gift", cost=1, **terms)
    with pytest.raises(InputError, match=named):
        plan(run, today, offers=offer)
    with pytest.raises(InputError, match=named):
        study_of(past, offers=offer)


def test_a_value_that_nobody_has_this_month_is_no_mistake(run, today):
    chosen = plan(run, today.filter(pl.col("plan") != "Pro"), offers=PRO_ONLY, accept_changes=True)
    assert len(chosen) == 0
    assert any("no current customer" in text for text in chosen.warnings)


@pytest.mark.parametrize(
    "terms",
    [
        "discount=0.2",
        "months=3",
        "discount=20,months=3",
        "discount=0.2,months=0",
        "discount=0.2,months=3,cost=5",
        "capacity_per=owner",
        "only=past_due",
        "only=state:",
    ],
)
def test_incomplete_terms_are_refused(terms):
    with pytest.raises(InputError, match="Offer 'x'"):
        parse_offer(f"x:{terms}")


def test_a_flag_may_have_colons_in_its_name_and_in_its_values():
    assert parse_offer("a:b:only=hour:9:30,cost=1") == Offer("a:b", only="hour:9:30", cost=1)


@pytest.fixture(scope="module")
def outcomes(past):
    return past["customer_id", "churned"]


def test_key_accounts_are_never_held_back_nor_compared(past, today, outcomes, tmp_path, capsys):
    study_of(past, out=tmp_path / "run")
    today.write_csv(tmp_path / "today.csv")
    keys = today["customer_id"][:300]
    (tmp_path / "keys.csv").write_text("\n".join(keys))  # with no header
    offer = "discount:discount=0.2,months=3,contact_cost=1,accept_rate=0.4"
    line = f"plan {tmp_path}/run {tmp_path}/today.csv --offer {offer} --control 0.3 --json"
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), f"--never-control={tmp_path}/keys.csv", f"--out={tmp_path}/list.csv"])
    planned = json.loads(capsys.readouterr().out)
    contacts = pl.read_csv(tmp_path / "list.csv")
    is_key = contacts["customer_id"].is_in(keys.implode())
    assert planned["key_accounts"] == is_key.sum() > 100
    assert (contacts["stratum"] == "key").equals(is_key, check_names=False)
    assert not set(pl.read_csv(tmp_path / "list-control.csv")["customer_id"]) & set(keys)

    measured = audit(tmp_path / "list.csv", outcomes)
    assert f"leave out {is_key.sum()} contacts with key accounts" in " ".join(
        measured.verdict.split()
    )
    all_keys_left = outcomes.with_columns(pl.col("churned") | (pl.int_range(SIZE) < 300))
    assert audit(tmp_path / "list.csv", all_keys_left).to_dict() == measured.to_dict()
    others = contacts.filter(~is_key).join(outcomes, "customer_id")
    spend = others.select(pl.when("churned").then(1).otherwise("cost").sum()).item()
    assert measured.to_dict()["spend"] == pytest.approx(spend)


@pytest.mark.parametrize("keys", [["X1", "X2"], [], pl.DataFrame({"a": [1], "b": [2]})])
def test_key_accounts_that_name_nobody_are_refused(run, today, keys):
    with pytest.raises(InputError, match="never_control"):
        plan(run, today, control=0.1, never_control=keys)


@pytest.mark.slow
def test_a_ledger_learns_of_the_same_discount_only_and_not_from_key_accounts(
    run, today, outcomes, tmp_path
):
    offer = Offer(**vars(DISCOUNT) | {"only": "plan:Pro|Basic"})
    keys = today["customer_id"][:300].to_list()

    def believed(ledger, **changes):
        changed = Offer(**vars(offer) | changes)
        later = plan(run, today, offers=changed, ledger=ledger, as_of="2024-06-01", dry_run=True)
        return later.to_dict()["offer_terms"][0]["accept_rate"]

    rates = []
    for keys_leave in (True, False):
        ledger = tmp_path / f"{keys_leave}.db"
        options = {"control": 0.3, "never_control": keys, "as_of": "2024-01-01"}
        plan(run, today, offers=offer, ledger=ledger, **options)
        churned = pl.when(pl.int_range(SIZE) < 300).then(keys_leave).otherwise("churned")
        audit(outcomes.with_columns(churned=churned), ledger=ledger, as_of="2024-04-01")
        rates.append(believed(ledger))
    assert rates[0] == rates[1] < 0.3  # the offer did nothing
    assert believed(ledger, discount=0.3) == believed(ledger, months=6) == 0.4

    terms = learn(ledger=ledger, run=run).to_dict()["offer_terms"][0]
    assert (terms["discount"], terms["months"], terms["only"]) == (0.2, 3, "plan:Pro|Basic")
