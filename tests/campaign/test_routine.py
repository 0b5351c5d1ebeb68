"""A year of the monthly routine, in a simulated business that responds to its campaigns."""

import datetime
import json
from types import SimpleNamespace

import polars as pl
import pytest

from eprofits import audit, campaigns, learn, monitor, plan
from eprofits.datasets._reacting_business import HORIZON, ReactingBusiness
from messages import refused, warned
from plans import assigned
from routine import CHANGES, KEPT, TRUE_OFFERS, VOUCHER, send, trained

COOLDOWN = 92
pytestmark = pytest.mark.slow  # tests/test_programme.py plays a shorter time


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """Customers leave 1.6 times as often from month 7."""
    ledger = tmp_path_factory.mktemp("year") / "campaigns.db"
    business = ReactingBusiness(5000, TRUE_OFFERS, seed=1)
    study = trained(business)
    business.channel_risk = CHANGES["everyone leaves 1.6 times as often"]
    business.channel_risk_month = 7
    lists = []
    profits = []
    health = []
    for _ in range(12):
        how = {"offers": VOUCHER, "max_contacts": 600, "control": 0.3, "cooldown": COOLDOWN}
        chosen = plan(study, **business.export(), ledger=ledger, **how)
        lists.append(assigned(chosen))
        profits.append(send(business, chosen.contacts))
        business.step()
        audited = audit(business.subscriptions(), ledger=ledger, as_of=business.today)
        health.append(monitor(study, **business.export(), ledger=ledger))
    return SimpleNamespace(
        study=study,
        business=business,
        ledger=ledger,
        lists=lists,
        audited=audited,
        health=health,
        truth=profits[: 13 - HORIZON],
    )


def test_nobody_is_listed_within_the_cooldown_or_while_in_a_control_group(year):
    rows = pl.concat(year.lists).select("customer_id", "date", "control")
    again = rows.join(rows, "customer_id").filter(pl.col("date") < pl.col("date_right"))
    contacted = again.filter(~pl.col("control"))
    held = again.filter("control")
    assert min(len(contacted), len(held)) > 100  # so the rules had something to prevent
    assert (contacted["date_right"] - contacted["date"]).min() > datetime.timedelta(COOLDOWN)
    months = pl.col("date").dt.year() * 12 + pl.col("date").dt.month()
    later = held.select(date="date_right").select(months) - held.select(months)
    assert later.to_series().min() == HORIZON


def test_the_pooled_profit_is_within_chance_of_the_truth(year):
    figures = year.audited.to_dict()
    assert [entry["campaign"] for entry in figures["campaigns"]] == list(range(1, 11))
    assert [entry["campaign"] for entry in figures["waiting"]] == [11, 12]
    pooled = figures["incremental_profit"]
    # One future in twenty lies outside the interval. benchmarks/audits.py counts them.
    standard_error = (pooled["high"] - pooled["low"]) / (2 * 1.96)
    assert pooled["estimate"] == pytest.approx(sum(year.truth), abs=3 * standard_error)
    assert 0 < figures["accept_rate"]["low"] < KEPT < figures["accept_rate"]["high"] < 0.6
    single = [entry["measured"]["incremental_profit"] for entry in figures["campaigns"]]
    assert pooled["high"] - pooled["low"] < sum(one["high"] - one["low"] for one in single) / 2


def test_a_campaign_is_measured_as_its_list_would_be(year):
    day, figures = year.business.today, year.audited.to_dict()["campaigns"][3]["measured"]
    alone = audit(year.lists[3], year.business.subscriptions(), as_of=day).to_dict()
    assert figures["incremental_profit"] == pytest.approx(alone["incremental_profit"])
    end = pl.col("end_date").is_between(datetime.date(2025, 4, 1), datetime.date(2025, 6, 30))
    latest = year.business.subscriptions().unique("customer_id", keep="last", maintain_order=True)
    rows = year.lists[3].join(latest, "customer_id").filter(control=False)
    assert figures["churn_contacted"] == pytest.approx(len(rows.filter(end)) / len(rows))


def test_the_monitor_is_quiet_until_behaviour_changes(year):
    assert [month.decision for month in year.health] == ["keep"] * 6 + ["retrain"] * 6
    assert year.health[5].verdict.startswith("Keep using this model")
    assert "customers left in the latest" in year.health[6].verdict


def test_the_monitor_tells_a_scheduler_by_its_exit_status(year, command):
    year.study.save("run")
    year.business.subscriptions().write_csv("today.csv")
    year.business.usage().write_csv("usage.csv")
    arguments = ["monitor", "run", "today.csv", "--events", "usage.csv"]
    arguments += ["--ledger", year.ledger, "--json", "--as-of"]
    for day, expected in (("2025-06-30", (0, "keep")), ("2025-12-31", (3, "retrain"))):
        status, out, _ = command(*arguments, day)
        assert (status, json.loads(out)["decision"]) == expected


def test_the_monitor_judges_an_export_without_leavers_by_drift(year):
    export = year.business.export()
    is_active = pl.col("end_date").is_null().any().over("customer_id")
    export["customers"] = export["customers"].filter(is_active)
    with warned("export-omits-leavers"):
        figures = monitor(year.study, **export).to_dict()
    assert (figures["outcomes"], figures["misses"]) == ([], [])


def test_absence_from_a_late_export_is_refused_until_dates_replace_it(year, tmp_path):
    export = year.business.subscriptions()
    ledger = tmp_path / "campaigns.db"
    how = {"offers": VOUCHER, "max_contacts": 200, "control": 0.3, "as_of": "2024-12-31"}
    chosen = plan(year.study, export, events={"usage": year.business.usage()}, ledger=ledger, **how)
    active, now = export.filter(pl.col("end_date").is_null()), {"as_of": year.business.today}
    late = "ended on 2025-03-31, 275 days before"
    with refused("late-absence", match=late):
        audit(chosen, active, missing="churned", **now)
    with refused("late-absence", match=late):
        audit(active, ledger=ledger, missing="churned", **now)
    dated = audit(export, ledger=ledger, **now).to_dict()
    assert dated["churn_contacted"] == audit(chosen, export, **now).to_dict()["churn_contacted"]
    assert (dated["missing"], dated["campaigns"][0]["missing"]) == (None, None)


def test_the_next_plan_offers_the_measured_rate(year):
    how = {"ledger": year.ledger, "offers": VOUCHER, "dry_run": True}
    measured = year.audited.to_dict()["accept_rate"]["estimate"]
    offered = plan(year.study, **year.business.export(), measured_rates=False, **how)
    assert f"kept {measured:.0%} of" in offered.verdict
    assert set(offered.contacts["accept_rate"]) == {VOUCHER.accept_rate}
    used = plan(year.study, **year.business.export(), **how)
    (believed,) = used.to_dict()["accept_rates"]
    assert believed["low"] < KEPT < believed["high"] < VOUCHER.accept_rate  # which was the guess
    # Today's rate lies a little below the campaigns' own, as the offer might be wearing out.
    assert used.contacts["accept_rate"].mean() == pytest.approx(KEPT, abs=0.08)
    assert len(campaigns(year.ledger).to_dict()["campaigns"]) == 12


def test_learn_uses_every_audited_campaign(year, two_folds, tmp_path):
    learnt = learn(ledger=year.ledger, run=year.study, out=tmp_path / "learnt")
    assert learnt.to_dict()["customers"] == sum(map(len, year.lists[:10]))
    now = {"ledger": year.ledger, **year.business.export()}
    chosen = plan(tmp_path / "learnt", dry_run=True, **now).contacts
    assert chosen["accept_rate"].mean() == pytest.approx(KEPT, abs=0.15)
    # It has learnt from the campaigns after churn rose, so its forecasts hold where the run's fail.
    months = pl.DataFrame(monitor(tmp_path / "learnt", **now).to_dict()["outcomes"])
    assert months["forecast_churners"].sum() == pytest.approx(months["churners"].sum(), rel=0.15)
