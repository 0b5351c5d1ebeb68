"""Plans for firms that sell contracts, against the truth of the simulation."""

import datetime
import shutil
import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eprofits import DataWarning, Economics, Offer, compare, monitor, plan, prepare
from eprofits.campaign._forecast import forecast_today
from eprofits.campaign._request import PlanChoices, resolve_request
from eprofits.data.history._columns import STATE
from eprofits.datasets._firm_exports import account_rows, contract_rows, invoice_rows
from eprofits.datasets._simulated_firm import Firm, FirmWorld, simulate_firm
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from eprofits.run._storage import load_run
from eprofits.settings._campaigns import PlanSettings
from messages import refused

pytestmark = pytest.mark.filterwarnings("ignore::eprofits.DataWarning")

MARGIN = 0.7
CALL = Offer("call", cost=0, contact_cost=150)
FREE = Offer("email", cost=0, contact_cost=0.001)  # which pays for anyone who might leave
RISK = pl.col("churn_probability")


@dataclass
class Trained:
    firm: Firm
    export: pl.DataFrame
    folder: object
    warnings: list

    def plan(self, export=None, offers=CALL, **options):
        export = self.export if export is None else export
        return plan(self.folder, export, offers=offers, **{"as_of": self.firm.as_of} | options)

    def beside_truth(self):
        """The truth, with our "risk" and "clv"."""
        given = PlanSettings(self.folder, self.export, as_of=self.firm.as_of, economics={})
        request = resolve_request(load_run(self.folder), given, PlanChoices.from_settings(given))
        forecast = forecast_today(request, ledger=None)
        frame = forecast.customers.frame
        ours = frame.select("account_id").with_columns(
            risk=forecast.risk.probability, clv=request.pricing.payoffs(frame).clv
        )
        return self.firm.truth(margin=MARGIN).join(ours, "account_id")


def train(folder, layout, size=800, seed=3, without=(), **world):
    firm = simulate_firm(size, FirmWorld(**world), seed)
    export = layout(firm).drop(without)
    economics = Economics(margin=MARGIN, accept_rate=0.3, discount_rate=0.1)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        study = compare(export, as_of=firm.as_of, economics=economics, models="rule", jobs=1)
    study.save(folder / "run")
    return Trained(firm, export, folder / "run", study.warnings)


@pytest.fixture(scope="module")
def contracts(tmp_path_factory):
    return train(tmp_path_factory.mktemp("contracts"), contract_rows)


@pytest.fixture(scope="module")
def forecast(contracts):
    return contracts.beside_truth()


def ratio(rows, ours="risk", true="churn_probability"):
    assert len(rows)
    return rows[ours].sum() / rows[true].sum()


def test_risk_and_value_follow_the_term(forecast):
    paying = forecast.filter(state="paying")
    bound = paying.filter(RISK == 0)
    assert len(bound) > len(forecast) / 2
    assert bound["risk"].max() < 0.02
    assert bound["risk"].mean() < 0.002
    assert ratio(paying.filter(RISK > 0, pl.col("term_months") > 1)) == pytest.approx(1, abs=0.25)
    assert ratio(paying.filter(term_months=1)) == pytest.approx(1, abs=0.3)
    assert ratio(forecast, "clv", "value") == pytest.approx(1, abs=0.1)


def test_each_state_has_its_risk(contracts, forecast):
    notice = forecast.filter(state="notice")
    assert ratio(notice) == pytest.approx(1, abs=0.01)
    assert ratio(notice, "clv", "value") == pytest.approx(1, abs=0.2)  # if they were kept
    assert ratio(forecast.filter(state="past_due")) == pytest.approx(1, abs=0.5)
    assert not [warning for warning in contracts.warnings if "give the label away" in str(warning)]


def test_the_plan_counts_those_who_are_certain_to_leave(contracts, forecast):
    chosen = contracts.plan()
    states = {row["state"]: row for row in chosen.to_dict()["states"]}
    notice = forecast.filter(state="notice")
    assert states["notice"]["customers"] == len(notice)
    assert states["notice"]["expected_churners"] == pytest.approx(notice["risk"].sum())
    assert chosen.to_dict()["expected_churners"] == pytest.approx(forecast["risk"].sum())
    assert states["past_due"]["is_assumed"]
    assert "That risk is assumed" in chosen.verdict


def test_the_list_carries_mrr_state_and_next_renewal(contracts, forecast):
    listed = contracts.plan().contacts.join(forecast, "account_id", suffix="_true")
    assert set(listed["state"]) == {"paying", "notice", "past_due"}
    assert listed["state"].equals(listed["state_true"])
    np.testing.assert_allclose(listed["mrr"], listed["monthly_revenue"])
    with_term = listed.filter(pl.col("term_months") > 1)
    assert with_term["next_renewal"].equals(with_term["contract_end"])


def test_a_carried_column_keeps_its_name(contracts):
    export = contracts.export.with_columns(state=pl.lit("Ohio"))
    assert set(contracts.plan(export, carry="state").contacts["state"]) == {"Ohio"}


def test_an_offer_may_be_only_for_those_past_due(contracts, forecast):
    reminder = Offer("card-reminder", cost=0, contact_cost=1, only="state:past_due")
    listed = contracts.plan(offers=reminder).contacts
    assert set(listed["account_id"]) == set(forecast.filter(state="past_due")["account_id"])


@settings(max_examples=4, derandomize=True, deadline=None)
@given(months=st.integers(0, 6), lead_days=st.integers(0, 60), explore=st.sampled_from([0, 0.3]))
def test_no_list_has_an_account_that_cannot_leave_or_decides_too_soon(
    contracts, months, lead_days, explore
):
    firm = contracts.firm.later(months)
    chosen = contracts.plan(
        contract_rows(firm), FREE, as_of=firm.as_of, lead_days=lead_days, explore=explore
    )
    truth = firm.truth()
    has_date = (pl.col("term_months") > 1) | (pl.col("state") == "notice")
    is_soon = pl.col("contract_end") < firm.as_of + datetime.timedelta(lead_days)
    too_soon = has_date & is_soon & (pl.col("state") != "past_due")
    assert set(chosen.contacts["account_id"]) == set(
        truth.filter(RISK > 0, ~too_soon)["account_id"]
    )
    assert chosen.to_dict()["deciding_too_soon"] == len(truth.filter(too_soon))
    assert chosen.to_dict()["under_contract"] == len(truth.filter(RISK == 0))


def test_a_contract_that_ends_on_the_day_of_the_export_is_not_listed(contracts, forecast):
    due = forecast.filter(RISK > 0, pl.col("term_months") > 1, state="paying")
    account, day = due.sort("contract_end").select("account_id", "contract_end").row(0)
    assert account not in contracts.plan(offers=FREE, as_of=day).contacts["account_id"]


def test_a_lead_time_must_fit_the_horizon(contracts):
    with refused("lead-longer-than-horizon"):
        contracts.plan(lead_days=120)


@pytest.mark.slow
def test_a_prepared_table_gives_the_same_list(contracts):
    table = prepare(contracts.export, as_of=contracts.firm.as_of).table
    columns = ["account_id", "state", "next_renewal"]
    from_table = plan(contracts.folder, table, offers=CALL).contacts
    assert from_table[columns].equals(contracts.plan().contacts[columns])


@pytest.mark.slow
def test_the_history_shows_who_can_leave_within_a_term(tmp_path):
    trained = train(tmp_path, account_rows, size=1500, early_exit=0.01)
    forecast = trained.beside_truth()
    listed = pl.col("account_id").is_in(trained.plan(offers=FREE).contacts["account_id"].implode())
    assert forecast.filter(listed, RISK == 0).is_empty()
    in_mid_term = forecast.filter(~pl.col("prepaid"), pl.col("contract_end").dt.year() > 2026)
    assert len(in_mid_term.filter(listed)) > 0.9 * len(in_mid_term)
    assert ratio(in_mid_term) == pytest.approx(1, abs=0.3)


def test_nobody_is_bound_where_all_can_leave_within_their_term(tmp_path):
    world = {"term_shares": (0, 1, 0, 0), "prepaid": 0.0, "early_exit": 0.01, "months": 24}
    trained = train(tmp_path, account_rows, size=400, **world)
    assert trained.plan().to_dict()["under_contract"] == 0


@pytest.mark.slow
def test_the_monitor_counts_those_who_had_given_notice(contracts):
    firm = contracts.firm.later(6)
    months = monitor(contracts.folder, contract_rows(firm), as_of=firm.as_of).to_dict()["outcomes"]
    assert len(months) == 6
    for month in months:
        then = contracts.firm.later(int(month["as_of"][5:7]) % 12).truth(horizon=1)
        certain = len(then.filter(RISK == 1))
        assert month["forecast_churners"] > certain > 0
        assert month["forecast_churners"] == pytest.approx(then["churn_probability"].sum(), abs=3)


@pytest.mark.slow
def test_a_ledger_keeps_the_states_to_learn_from(contracts, tmp_path):
    offers = [CALL, Offer("card-reminder", cost=0, contact_cost=1, only="state:past_due")]
    options = {"offers": offers, "ledger": tmp_path / "campaigns.db", "control": 0.3}
    folder = shutil.copytree(contracts.folder, tmp_path / "run")  # which will note the ledger
    first = plan(folder, contracts.export, as_of=contracts.firm.as_of, **options)
    ledger = Ledger.read(Database.from_address(options["ledger"]))
    states = ledger.inputs(ledger.campaigns[0])[STATE].cast(pl.String)
    assert states[: len(first.contacts)].equals(first.contacts["state"])
    firm = contracts.firm.later(1)
    second = plan(folder, contract_rows(firm), as_of=firm.as_of, **options)
    assert "After 1 campaign" in second.verdict


@pytest.mark.slow
def test_undated_notice_and_renewals_are_not_counted_twice(tmp_path):
    trained = train(tmp_path, account_rows, size=4000, without=["notice_date"], notice=1.0)
    forecast = trained.beside_truth()
    assert ratio(forecast.filter(state="notice")) == pytest.approx(1, abs=0.01)
    assert ratio(forecast) == pytest.approx(1, abs=0.15)
    assert forecast.filter(RISK == 0)["risk"].max() < 0.02


def test_undated_notice_adds_few_leavers_to_the_forecast_of_a_small_firm(tmp_path):
    """The past rate of churn includes those who gave notice, so they are not further leavers."""
    world = {"term_shares": (0, 1, 0, 0), "notice": 1.0}
    trained = train(tmp_path, account_rows, size=400, without=["notice_date"], **world)
    has_left = pl.col("churn_date") <= trained.firm.as_of
    is_leaving = pl.col("churn_date") > trained.firm.as_of
    without_notice = trained.export.with_columns(
        churn_date=pl.when(has_left).then("churn_date"),
        status=pl.when(is_leaving).then(pl.lit("active")).otherwise("status"),
    )
    told = trained.plan().to_dict()
    untold = trained.plan(without_notice).to_dict()
    [notice] = [row for row in told["states"] if row["state"] == "notice"]
    assert "notice" not in [row["state"] for row in untold["states"]]
    added = told["expected_churners"] - untold["expected_churners"]
    assert 0 <= added < 0.35 * notice["expected_churners"]


@pytest.mark.slow
def test_dated_failures_give_the_risk_of_being_past_due(tmp_path):
    world = {"failed": 0.3, "recovery": 0.5, "term_shares": (0.5, 0.5, 0, 0), "prepaid": 1.0}
    # Invoices cannot show a renewal that is signed ahead.
    trained = train(tmp_path, invoice_rows, size=1500, months=24, signed_ahead=0, **world)
    forecast = trained.beside_truth()
    past_due = forecast.filter(state="past_due")
    assert past_due["churn_probability"].mean() > 0.6  # which is far from what is assumed
    assert ratio(past_due) == pytest.approx(1, abs=0.15)
    listed = trained.plan(offers=FREE).contacts["account_id"]
    assert set(past_due["account_id"]) <= set(listed)
    assert not set(forecast.filter(RISK == 0)["account_id"]) & set(listed)
