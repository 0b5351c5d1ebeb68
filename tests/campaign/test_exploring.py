"""Contacts outside the best list, and what a list records of its draw."""

import polars as pl
import pytest

from eprofits import Offer, audit, plan

OFFERS = [
    Offer("voucher", cost=30, contact_cost=2, accept_rate=0.3),
    Offer("call", cost=0, contact_cost=25, accept_rate=0.35, capacity=60),
]
SENT = ~pl.col("control")


@pytest.fixture(scope="module")
def active(customers):
    return customers.drop("churned")


@pytest.mark.parametrize("control", [0, 0.25])
@pytest.mark.parametrize("limits", [{}, {"budget": 6000}, {"max_contacts": 150}], ids=str)
def test_explorers_take_their_share_within_the_limits(study, active, limits, control):
    best, chosen = (
        plan(study, active, offers=OFFERS, control=control, explore=e, **limits) for e in (0, 0.2)
    )
    rows, found = chosen.contacts, chosen.to_dict()
    sent, tried = rows.filter(SENT), rows.filter(stratum="explore")
    assert rows["customer_id"].is_unique().all()
    assert found["explored"] == len(tried.filter(SENT)) == pytest.approx(0.2 * len(sent), abs=2)
    assert sent["cost"].sum() <= limits.get("budget", 1e9)
    assert len(sent) <= limits.get("max_contacts", 1e9)
    assert len(sent.filter(offer="call")) <= 60
    assert tried.join(best.contacts, ["customer_id", "offer"]).is_empty()
    assert tried["control"].mean() == pytest.approx(control or 0.5, abs=0.06)
    lost = best.to_dict()["expected_profit"] - found["expected_profit"]
    assert found["forgone_by_exploring"] == pytest.approx(lost)
    assert "lowers the expected profit" in chosen.verdict
    # Weighted by one over its chance, each arm stands for its whole stratum.
    arms = rows.group_by("stratum", "control").agg(
        whole=(1 / pl.col("assignment_probability")).sum()
    )
    sizes = arms.join(rows["stratum"].value_counts(), "stratum")
    assert sizes["whole"].to_list() == pytest.approx(sizes["count"].to_list())


def test_a_list_records_its_day_horizon_and_run(study, active, tmp_path):
    rows = plan(study, active, max_contacts=5, horizon=6, as_of="2025-03-31").contacts
    study.save(tmp_path)
    assert str(rows["date"][0]) == "2025-03-31"
    assert rows["horizon"].to_list() == [6] * 5
    assert f'"run": "{rows["run"][0]}"' in (tmp_path / "results.json").read_text()


def test_an_audit_compares_like_with_like(study, active):
    """Explorers never leave and the best list always does, so the offers do nothing."""
    rows = plan(study, active, offers=OFFERS, control=0.1, explore=0.3).contacts
    rows = pl.concat(
        [
            rows.filter(SENT | (pl.col("stratum") == "explore")),
            rows.filter("control", stratum="best")[::3],
        ]
    )
    rows = rows.with_columns(churn_probability=0.5)
    outcomes = rows.select("customer_id", churned=pl.col("stratum") == "best")
    assert audit(rows, outcomes).to_dict()["effect"]["estimate"] == pytest.approx(0, abs=1e-9)
    unheld = audit(rows.filter(SENT | (pl.col("stratum") == "explore")), outcomes)
    assert unheld.to_dict()["contacted"] == len(rows.filter(SENT, stratum="explore"))
    assert "no control group" in " ".join(unheld.warnings)


def test_an_audit_takes_who_was_reached_and_what_it_cost(study, active):
    rows, place = plan(study, active, offers=OFFERS, control=0.3).contacts, pl.int_range(pl.len())
    outcomes = rows.select(
        "customer_id",
        "cost",
        "contact_cost",
        churned=place % 4 == 0,
        got=SENT & (place % 2 == 0),
        took=SENT & (place % 6 == 2),
        paid=SENT * 7.5,
    )
    plain = audit(rows, outcomes).to_dict()
    sent = outcomes.filter(~rows["control"])
    for given, spend in (
        (
            {"reached": "got"},
            pl.when(pl.col("got") & ~pl.col("churned")).then("cost").otherwise("contact_cost"),
        ),
        (
            {"reached": "got", "accepted": "took"},
            pl.when("took").then("cost").otherwise("contact_cost"),
        ),
        ({"reached": "got", "actual_cost": "paid"}, pl.col("paid")),
    ):
        found = audit(rows, outcomes, **given).to_dict()
        assert found["spend"] == pytest.approx(sent.select(spend.sum()).item())
        assert (found["reached"], found["effect"]) == (sent["got"].sum(), plain["effect"])
        saved = found["incremental_profit"]["estimate"] - plain["incremental_profit"]["estimate"]
        assert saved == pytest.approx(plain["spend"] - found["spend"])
    assert all(f"The offer {each.name!r}" in found["verdict"] for each in OFFERS)
