"""The reasons on a list: what they name, and how they say it."""

import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasons as benchmark
from eprofits import Offer, compare, evaluate, plan
from eprofits._money import Money
from eprofits.data.billing._billing import Billing
from eprofits.data.events._features import EventSchema
from eprofits.data.history._subscription_schema import SubscriptionSchema
from eprofits.models._encoding import Features
from eprofits.risk import _reason_words as say
from eprofits.risk._reason_facts import Vocabulary, compared
from eprofits.risk._reason_topics import find_topics

pytestmark = pytest.mark.filterwarnings("ignore::eprofits.DataWarning")

QUICK = {"models": "logit", "folds": 2, "jobs": 1}
FREE = Offer("call", cost=0, contact_cost=0, accept_rate=0.3)
TODAY = datetime.date(2025, 12, 31)


def all_reasons(contacts):
    return pl.concat(contacts.select("^reason_.$").iter_columns()).drop_nulls()


def test_a_planted_cause_is_the_first_reason():
    found = benchmark.first_reasons(*benchmark.business(2000, seed=0), "logit")
    shares = dict(found.group_by("cause").agg(pl.col("is_first").mean()).rows())
    assert min(shares[cause] for cause in ("renewal", "silence", "category", "price rise")) >= 0.9


def test_a_state_comes_first_and_a_renewal_has_its_true_date():
    firm = benchmark.simulate_firm(300, benchmark.FirmWorld(failed=0.3), seed=3)
    rows = benchmark.contract_rows(firm)
    study = compare(rows, as_of=TODAY, **QUICK)
    contacts = plan(study, rows, as_of=TODAY, offers=FREE, control=0).contacts
    listed = contacts.select("account_id", "^reason_.$").join(firm.truth(), "account_id")
    seen = set()
    for row in listed.iter_rows(named=True):
        end = row["contract_end"]
        if row["state"] == "past_due":
            assert row["reason_1"] == "Last payment failed"
        elif row["state"] == "notice":
            assert row["reason_1"].startswith(f"Gave notice, and leaves on {row['leaves_on'].day} ")
            assert "renews" not in f"{row['reason_2']} {row['reason_3']}"
        elif row["term_months"] > 1 and row["churn_probability"] > 0:
            assert row["reason_1"].endswith(f" contract renews on {end.day} {end:%B}")
        else:
            continue
        seen.add(row["state"])
    assert seen == {"past_due", "notice", "paying"}


@pytest.fixture(scope="module")
def table():
    """Risk falls with tenure, and is high for one hostile level. Age has no effect of its own."""
    rng = np.random.default_rng(0)
    size = 3000
    tenure = rng.integers(1, 48, size)
    charge = rng.integers(1000, 3000, size)
    contract = rng.choice(["Month-to-month", "Two year"], size)
    method = rng.choice(["Card", "=cmd|<b>{x}"], size, p=[0.8, 0.2])
    log_odds = -1 - tenure / 20 + 1.5 * (contract != "Two year") + 2.5 * (method != "Card")
    return pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in range(size)],
            "tenure": tenure,
            "MonthlyCharges": charge,
            "TotalCharges": tenure * charge,
            "Contract": contract,
            "=PaymentMethod": method,
            "Age": rng.integers(18, 80, size),
            "Churn": rng.random(size) < 1 / (1 + np.exp(-log_odds)),
        }
    )


@pytest.fixture(scope="module")
def table_study(table):
    return compare(table, window=3, currency="$", **QUICK)


def test_a_labelled_table_is_explained_in_words_that_agree(table, table_study, tmp_path):
    planned = plan(table_study, table.drop("Churn"), offers=FREE, control=0, out=tmp_path / "a.csv")
    listed = planned.contacts.join(table, "customer_id")
    reasons = all_reasons(planned.contacts)
    usual = table["tenure"].quantile(0.5, "lower")
    new = f"Month-to-month contract, and a customer for only 2 months (usually {usual:g} months)"
    assert new in reasons
    # Total charges follow tenure, so neither is also a risk when it is high.
    assert not reasons.str.contains("(?i)two year contract($|,)|a customer for [0-9]").any()
    totals = reasons.str.extract(r"otal charges: \$([\d,]+)").drop_nulls()
    assert (totals.str.replace_all(",", "").cast(int) < table["TotalCharges"].median()).all()

    only_method = listed.filter(pl.col("=PaymentMethod") != "Card", Contract="Two year")
    assert (only_method["reason_1"] == "=payment method: =cmd|<b>{x}").mean() > 0.95
    assert listed["reason_1"].null_count() == 0
    written = all_reasons(pl.read_csv(tmp_path / "a.csv"))
    assert "'=payment method: =cmd|<b>{x}" in written
    assert not written.str.starts_with("=").any()


def test_a_file_of_a_few_customers_is_compared_with_the_training_rows(table, table_study):
    one = table.filter(pl.col("=PaymentMethod") != "Card", Contract="Two year").drop("Churn")[:1]
    contacts = plan(table_study, one, offers=FREE, control=0, accept_changes=True).contacts
    assert contacts["reason_1"].item().startswith("=payment method")


def test_whoever_is_listed_in_order_to_learn_is_told_apart(table, table_study, tmp_path):
    offer = Offer("voucher", cost=100, contact_cost=100)
    today = table.drop("Churn")
    contacts = plan(
        table_study, today, offers=offer, explore=0.1, control=0.1, ledger=tmp_path / "a.db"
    ).contacts
    is_explorer = contacts["stratum"] == "explore"
    is_hoped_for = ~is_explorer & (contacts["expected_gain"] <= 0)
    assert min(is_explorer.sum(), is_hoped_for.sum()) > 0
    assert contacts["reason_1"].str.starts_with("Chosen at random").equals(is_explorer)
    assert contacts["reason_1"].str.starts_with("Listed to learn").equals(is_hoped_for)


def test_the_rule_of_thumb_names_a_renewal_and_never_the_tenure():
    export, causes = benchmark.business(800, seed=0)
    rows = export["customers"]
    study = compare(rows, as_of=TODAY, **QUICK | {"models": "rule"})
    contacts = plan(study, rows, as_of=TODAY, offers=FREE, control=0).contacts
    due = contacts.join(causes.filter("renewal"), "customer_id")
    assert len(due) > 10
    assert due["reason_1"].str.contains(benchmark.WORDS["renewal"]).all()
    assert not all_reasons(contacts).str.contains("customer for").any()


def test_a_run_of_scores_gives_the_score(scored):
    table = scored.rename({"good": "churn_score"})
    run = evaluate(table, score="churn_score", window=3)
    contacts = plan(run, table.drop("churned"), offers=FREE, control=0).contacts
    listed = contacts.join(table, "customer_id").sort("churn_score")
    usual = table["churn_score"].quantile(0.5, "lower")
    highest = listed.row(-1, named=True)
    expected = f"Churn score is {highest['churn_score']:.3g} (usually {usual:.3g})"
    assert highest["reason_1"] == expected
    assert "score" not in listed["reason_1"][0]


@pytest.mark.parametrize(
    ("billing", "usual", "words"),
    [
        (Billing(minor_units=True), 1_200_000, "amount due of $191,970 in the last 30 days"),
        (Billing(), 12_000, "amount due of $19,197,000 in the last 30 days"),
        # The export's unit and the size of the amounts disagree, or the currencies are mixed.
        (Billing(), 1_200_000, "a higher amount due than usual"),
        (Billing(minor_units=True), 12_000, "a higher amount due than usual"),
        (Billing(exchange_rates={"EUR": 1.1}), 12_000, "a higher amount due than usual"),
    ],
)
def test_the_money_of_events_is_in_whole_units_or_is_not_given(billing, usual, words):
    events = EventSchema("invoices", "id", "date", None, amounts=["amount_due"], kinds={})
    schema = SubscriptionSchema(roles={"revenue": "a"}, billing=billing, horizon=3, events=[events])
    month, quarter = (events.sum_of("amount_due", days) for days in (30, 90))
    peers = pl.DataFrame({month: [usual], quarter: [3 * usual], "monthly_revenue": [12_000.0]})
    vocabulary = Vocabulary(schema, Money("$"), TODAY, horizon=3)
    (topic,) = find_topics(vocabulary, Features([month, quarter], {}), peers)
    (fact,) = [fact for fact in topic.clauses[0] if fact.columns == [month]]
    assert fact.say(pl.DataFrame({month: [19_197_000]})).item().startswith(f"invoices: {words}")


@given(st.lists(st.tuples(st.integers(0, 9), st.floats(-3, 3)), min_size=2, max_size=40))
def test_a_number_is_never_a_reason_both_for_being_high_and_for_being_low(pairs):
    values, effect = map(np.array, zip(*pairs, strict=True))
    rows = pl.DataFrame({"value": values})
    fact = compared(pl.col("value"), rows, str)
    named = values[fact.effect(rows, effect - effect.mean(), peers=len(rows)) > 1e-9]
    usual = rows["value"].median()
    assert (named >= usual).all() or (named <= usual).all()


def test_words():
    headers = ["PaymentMethod", "NPS_score", "Seconds  of Use", "TOTAL_SEATS", "plan.nickname"]
    labels = ["payment method", "NPS score", "seconds of use", "total seats", "plan nickname"]
    assert [say.label(header) for header in headers] == labels
    nouns = ["logins", "queries", "searches", "usage", "access"]
    assert [say.singular(noun) for noun in nouns] == ["login", "query", "search", "usage", "access"]
    assert [say.number(value) for value in (19197000, 2.3456, -0.0)] == ["19,197,000", "2.35", "0"]
    assert [say.term(months) for months in (12, 24, 18)] == ["yearly", "2-year", "18-month"]
    assert say.day(datetime.date(2026, 3, 14), TODAY) == "14 March"
    assert say.day(datetime.date(2027, 3, 14), TODAY) == "14 March 2027"
