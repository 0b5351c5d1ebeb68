"""Risk stays the risk if left alone, in businesses that react to their contact lists."""

import copy
import datetime
import shutil
from dataclasses import replace

import polars as pl
import pytest

import eprofits
from eprofits._cached import caching
from eprofits.campaign._left_alone import _after_the_horizon, estimate_contact_effects
from eprofits.campaign._used_ledgers import UsedLedgers
from eprofits.data._calendar import day_of
from eprofits.data._contact_effects import ContactEffects
from eprofits.data._spells import Spells
from eprofits.datasets._reacting_business import HORIZON, ReactingBusiness
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._postponement import Postponement
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from left_alone import OFFERS, export_of, run_campaigns, train
from messages import codes, refused

pytestmark = pytest.mark.filterwarnings("ignore::eprofits.DataWarning")
STRONG = replace(OFFERS["keeps"], keeps=0.7)
FREE = eprofits.Offer("free", cost=0, contact_cost=0)


def prepared(business, **options):
    return eprofits.prepare(business.subscriptions(), as_of=business.today, **options)


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    """A run, and then five months of an offer that keeps most of those at risk."""
    folder = tmp_path_factory.mktemp("programme")
    business = ReactingBusiness(3000, [STRONG], months=7, history=8)
    train(business, out=folder / "run")
    run_campaigns(business, folder / "ledger.db", months=5, control=0.2)
    return business, folder / "run", folder / "ledger.db"


def test_retraining_expects_the_leavers_that_there_would_be(programme):
    business, _, ledger = programme
    study = train(business, ledger=ledger)
    chosen = eprofits.plan(study, **export_of(business), offers=FREE, ledger=ledger, dry_run=True)
    truth = business.risk()["risk"].sum()
    assert chosen.to_dict()["expected_churners"] == pytest.approx(truth, rel=0.1)
    assert "forecast-far-from-recent-churn" not in codes(chosen)


@pytest.mark.slow
def test_a_run_that_learnt_without_the_ledger_cannot_plan_with_it(programme):
    business, _, ledger = programme
    with refused("run-ignores-contacts"):
        eprofits.plan(train(business), **export_of(business), ledger=ledger, dry_run=True)


def test_the_monitor_blames_no_offer_on_the_model(programme):
    business, run, ledger = programme
    report = eprofits.monitor(run, **export_of(business), ledger=ledger).to_dict()
    assert report["decision"] == "keep"
    latest = report["outcomes"][-1]
    assert latest["customers"] > 0.9 * report["customers"]
    assert latest["churners"] < 0.6 * business.risk()["risk"].sum() / HORIZON  # so it had cause


@pytest.mark.slow
def test_the_monitor_sees_a_change_although_the_risky_were_contacted(programme):
    business, run, ledger = programme
    changed = copy.deepcopy(business)
    changed.channel_risk = {"Ads": 4}
    changed.step()
    changed.step()
    assert eprofits.monitor(run, **export_of(changed), ledger=ledger).to_dict()["misses"]


def test_a_run_that_has_used_a_ledger_is_not_retrained_or_judged_without_it(programme, tmp_path):
    business, run, ledger = programme
    noted = tmp_path / "run"
    shutil.copytree(run, noted)
    UsedLedgers([noted]).remember(Database.from_address(ledger))
    with refused("ledger-left-out"):
        train(business, out=noted, force=True)
    with refused("ledger-left-out"):
        eprofits.monitor(noted, **export_of(business))


def test_only_the_outcomes_of_earlier_rows_change_whatever_the_order_of_the_export(programme):
    business, _, ledger = programme
    real = prepared(business).table
    alone = prepared(business, ledger=ledger).table
    outcomes = ["churned", "outcome_months", "outcome_left"]
    assert alone.drop(outcomes).equals(real.drop(outcomes))
    assert alone["churned"].sum() > 1.1 * real["churned"].sum()
    backwards = business.subscriptions().reverse()
    again = eprofits.prepare(backwards, as_of=business.today, ledger=ledger).table
    assert again.sort("customer_id", "cutoff").equals(alone.sort("customer_id", "cutoff"))


def test_a_command_estimates_again_only_for_another_ledger_or_export(programme):
    business, _, path = programme
    ledger = Ledger.read(Database.from_address(path))
    latest = business.subscriptions().sort("start_date").unique("customer_id", keep="last")
    rows = latest.select(id="customer_id", since=0, gone=pl.col("end_date").cast(pl.Int32))
    spells = Spells(rows, known_until=day_of(business.today))
    cases = [
        (ledger, spells),
        (ledger.before(ledger.campaigns[-1]), spells),
        (ledger, replace(spells, known_until=spells.known_until - 40)),
        (ledger, replace(spells, rows=rows.with_columns(pl.col("gone").reverse()))),
    ]
    with caching():
        first = estimate_contact_effects(ledger, spells)
        assert estimate_contact_effects(ledger, replace(spells, rows=rows.clone())) is first
        ratios = {estimate_contact_effects(*case).rows["ratio"].sum() for case in cases}
    assert len(ratios) == len(cases)


def test_tables_and_other_customers_are_refused(programme):
    business, _, ledger = programme
    subscriptions = business.subscriptions()
    table = subscriptions.unique("customer_id", keep="last", maintain_order=True).select(
        "customer_id",
        "monthly_revenue",
        "channel",
        tenure_months=(business.today - pl.col("start_date")).dt.total_days() // 30,
        churned=pl.col("end_date").is_not_null(),
    )
    with refused("labels-changed-by-offers"):
        eprofits.compare(table, ledger=ledger, models="logit")
    renamed = subscriptions.with_columns(customer_id="X" + pl.col("customer_id"))
    with refused("ids-changed"):
        eprofits.prepare(renamed, as_of=business.today, ledger=ledger)


@pytest.mark.parametrize(
    ("keeps", "control", "guess", "error"),
    [(-0.8, 0.3, 0.1, 0.1), (0.5, 0.0, 0.5, 0.1), (0.0, 0.0, 1.0, 0.2)],
    ids=["harm", "right guess", "wild guess"],
)
def test_the_prepared_labels_are_those_if_left_alone(keeps, control, guess, error, tmp_path):
    business = ReactingBusiness(4000, [replace(STRONG, keeps=keeps)], months=HORIZON, history=4)
    cutoff = business.today + datetime.timedelta(1)
    untouched = copy.deepcopy(business)  # with the same luck
    for _ in range(HORIZON):
        untouched.step()
    ledger = tmp_path / "ledger.db"
    run_campaigns(business, ledger, months=HORIZON, control=control, guess=guess)

    def leavers(result):
        return result.table.filter(cutoff=cutoff)["churned"].sum()

    result = prepared(business, ledger=ledger)
    assert leavers(result) == pytest.approx(leavers(prepared(untouched)), rel=error)
    assert ("contacts-without-control" in codes(result)) == (not control)


def test_an_offer_counts_for_the_days_on_which_it_acted():
    rows = {"id": ["007"], "first_day": 16, "last_day": 99, "hazard": 0.1, "ratio": 0.5, "doubt": 0}
    effects = ContactEffects.concat([pl.DataFrame(rows)]).on(pl.Series([8, 7]))
    assert effects.during(1, 30).ratio.tolist() == [1, 0.75]
    assert effects.during(100, 130).ratio.tolist() == [1, 1]


def test_those_who_put_off_leaving_do_not_count_twice():
    # Ten leave within the horizon, so ten were kept. They are half of the next month's twenty.
    gone = [50] * 10 + [100] * 20 + [None] * 70
    ids = [f"c{number}" for number in range(100)]
    spells = Spells(pl.DataFrame({"id": ids, "since": 0, "gone": gone}), known_until=200)
    contacts = pl.DataFrame({"id": ids, "first_day": 1, "last_day": 90, "rate": 0.5})
    postponement = Postponement(
        offer="call",
        months_followed=3,
        postpones=True,
        postponed_share=Estimate.exactly(1.0),
        delay_months=1.0,
        lasting_share=Estimate.exactly(0.0),
    )
    later = _after_the_horizon(contacts, postponement, spells)
    assert later.select("first_day", "last_day", "ratio").unique().rows() == [(91, 120, 2.0)]
