"""Planning a campaign from a run, as a user does."""

import gc
import json
import weakref

import numpy as np
import openpyxl
import polars as pl
import pytest

import eprofits
from eprofits import DataWarning, Offer, plan
from eprofits.campaign import _plan
from messages import codes, refused, warning
from plans import read_assigned


@pytest.fixture(scope="module")
def active():
    later = eprofits.simulate_customers(800, seed=5).drop("churned", "cancel_reason")
    return later.with_columns(pl.col("customer_id").str.replace("C", "00"))


@pytest.fixture(scope="module")
def run(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    study.save(folder)
    return folder


@pytest.fixture(scope="module")
def usual(study, active):
    """The plan with no options."""
    return plan(study, active)


def test_the_default_offer_is_that_of_the_run(study, run, active, usual):
    contacts = plan(run, active).contacts
    assert contacts.equals(usual.contacts)
    listed = contacts.join(active, "customer_id")
    clv = listed["clv"].to_numpy()
    risk = listed["churn_probability"].to_numpy()
    contact = np.maximum(0.03 * clv, 5)
    assert listed["cost"].to_numpy() == pytest.approx(0.1 * clv + contact)
    assert listed["expected_gain"].to_numpy() == pytest.approx(risk * clv - 0.1 * clv - contact)
    assert (contacts["expected_gain"] > 0).all()
    assert contacts["expected_gain"].is_sorted(descending=True)


def test_the_probabilities_are_those_that_were_judged(study, run, customers):
    everyone = Offer("free", cost=0, contact_cost=0)
    contacts = plan(run, customers.drop("churned"), offers=everyone, window=3).contacts
    both = study.predictions.join(contacts, left_on="id", right_on="customer_id")
    assert len(both) == len(study.predictions)
    assert both["churn_probability"].to_numpy() == pytest.approx(
        both[f"probability_{study.winner}"].to_numpy()
    )


def test_a_zero_budget_gives_only_the_header(run, active, tmp_path):
    chosen = plan(run, active, budget=0, out=tmp_path / "contacts.csv")
    assert (tmp_path / "contacts.csv").read_text().splitlines() == [
        "customer_id,offer,churn_probability,clv,cost,expected_gain,control,reason_1,reason_2,"
        "reason_3,contact_cost,accept_rate,assignment_probability,stratum,date,horizon,run,"
        "campaign_key"
    ]
    assert chosen.verdict.startswith("Contact nobody.")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_ids_stay_text_and_find_their_outcomes(run, active, tmp_path, suffix):
    ids = ["=1+1", "+44 20", "-5", "@x", "007", "7", "{=A1}", "12345678901234567890"]
    few = active.head(len(ids)).with_columns(customer_id=pl.Series(ids))
    out = tmp_path / f"contacts.{suffix}"
    plan(run, few, offers=Offer("=free", cost=0, contact_cost=0), control=0.5, out=out)
    if suffix == "xlsx":
        books = map(openpyxl.load_workbook, [out, tmp_path / "contacts-control.xlsx"])
        cells = [row[0] for book in books for row in book.active.iter_rows(min_row=2)]
        assert {(cell.value, cell.data_type) for cell in cells} == {(text, "s") for text in ids}
    elif suffix == "csv":
        written = read_assigned(out, infer_schema=False)
        assert set(written["customer_id"]) == {"'=1+1", "'+44 20", "'-5", "'@x", *ids[4:]}
        assert set(written["offer"]) == {"'=free"}
    audited = eprofits.audit(
        out, pl.DataFrame({"customer_id": ids, "churned": [0, 1] * 4})
    ).to_dict()
    assert (audited["contacted"], audited["control"], audited["unmatched"]) == (4, 4, [])


def test_a_horizon_shifts_the_probabilities_to_the_curve(study, customers, usual):
    active = customers.filter(churned="No")
    free = Offer("free", cost=0, contact_cost=0)
    chosen = plan(study, active, horizon=6, offers=free, retention="weibull")
    curve = eprofits.Weibull().fit(customers["tenure_months"], customers["churned"] == "Yes")
    expected = (1 - curve.retention(active["tenure_months"], 6)).sum()
    assert chosen.contacts["churn_probability"].sum() == pytest.approx(expected, rel=0.1)
    assert chosen.to_dict()["horizon"] == 6
    assert usual.to_dict()["horizon"] == 3


def test_an_uplift_column_is_the_acceptance_rate(study, active):
    uplift = active.with_columns(
        Uplift=pl.Series(np.resize([0.9, 0.0, -0.2, None], len(active)).tolist())
    )
    chosen = plan(study, uplift, offers=Offer("gift", cost=5, accept_rate="uplift"))
    assert set(chosen.contacts["accept_rate"]) == {0.9}
    assert "200 customers" in warning(chosen, "negative-accept-rate")
    assert "200 rows" in warning(chosen, "missing-values")


def test_customers_who_left_are_not_listed(study, customers):
    chosen = plan(study, customers)
    assert set(chosen.contacts.join(customers, "customer_id")["churned"]) == {"No"}
    assert chosen.to_dict()["already_churned"] == (customers["churned"] == "Yes").sum()


def test_it_warns_of_new_levels_and_drift_only_when_there_are_some(study, active, usual):
    assert "drift" not in codes(usual)
    assert "'plan'" not in " ".join(usual.warnings)
    changed = active.with_columns(
        pl.col("plan").replace("Plus", "Gold"), pl.col("usage_hours") * 60
    )
    with pytest.warns(DataWarning):
        chosen = plan(study, changed)
    assert "'Gold'" in warning(chosen, "unseen-levels")
    assert "'plan'" in warning(chosen, "unseen-levels")
    assert "'usage_hours'" in warning(chosen, "drift")


def test_a_reason_is_an_input_that_raises_the_risk(usual):
    reasons = pl.concat(usual.contacts.select("^reason_.$").iter_columns())
    assert reasons.str.starts_with("Monthly contract").sum() > 20
    assert not reasons.str.contains("(Yearly|2-year) contract($|,)").any()


def test_other_economics_change_the_money_and_not_the_risk(run, active, usual):
    both = usual.contacts.join(plan(run, active, margin=0.6).contacts, "customer_id")
    assert both["clv_right"].to_numpy() == pytest.approx(2 * both["clv"].to_numpy())
    assert both["churn_probability_right"].equals(both["churn_probability"])


def test_a_run_of_evaluate_plans_from_the_score_column(customers, active, tmp_path):
    def scored(frame):
        return frame.with_columns(risk=1 / (2 + pl.col("tenure_months") / 10))

    eprofits.evaluate(scored(customers), score="risk", out=tmp_path)
    chosen = plan(tmp_path, scored(active), window=3, offers=Offer("free", cost=0, contact_cost=0))
    both = chosen.contacts.join(scored(active), "customer_id")
    assert len(both)
    assert both["churn_probability"].equals(both["risk"])


@pytest.mark.parametrize(
    ("settings", "code", "named"),
    [
        ({"budget": -1}, "out-of-range", "budget"),
        ({"control": 1}, "out-of-range", "control"),
        ({"horizon": 0}, "out-of-range", "horizon"),
        ({"budgit": 5}, "unknown-name", "budgit"),
        ({"tenure_unit": "days"}, "fixed-by-run", "tenure_unit"),
        ({"offers": [Offer("a"), Offer("a")]}, "duplicate-offers", None),
        ({"out": "contacts.txt"}, "unknown-file-type", None),
    ],
)
def test_a_bad_option_names_its_cause(study, active, settings, code, named):
    with refused(code, match=named):
        plan(study, active, **settings)


def test_a_bad_table_names_its_cause(study, active):
    with refused("missing-column", match="'contract'"):
        plan(study, active.drop("contract"))
    with refused("duplicate-ids", match="2 duplicate ids"):
        plan(study, pl.concat([active, active[:2]]))


def test_the_result_keeps_no_figures_of_customers_who_are_not_listed(study, active, monkeypatch):
    probabilities = []

    def tabulate_gains(probability, *others):
        probabilities.append(weakref.ref(probability))
        return original(probability, *others)

    original = _plan.tabulate_gains
    monkeypatch.setattr(_plan, "tabulate_gains", tabulate_gains)
    chosen = plan(study, active, max_contacts=5)
    gc.collect()
    assert len(chosen) == 5
    assert [reference() is None for reference in probabilities] == [True]


def test_no_file_is_replaced_unasked(study, active, tmp_path):
    active.write_csv(path := tmp_path / "active.csv")
    with refused("output-exists"):
        plan(study, active, out=path)
    with refused("output-is-input"):
        plan(study, path, out=path, force=True)
    assert len(pl.read_csv(path)) == len(active)


def test_a_pandas_frame_gives_the_same_list_in_pandas(study, active):
    contacts = plan(study, active.to_pandas(), budget=3000).contacts
    assert pl.from_pandas(contacts).equals(plan(study, active, budget=3000).contacts)


def test_users_text_stays_text_in_the_page(study, active):
    page = plan(study, active, offers=Offer("<script>alert(1)</script>")).to_html()
    assert "<script>alert(1)" not in page
    assert "&lt;script&gt;alert(1)" in page


def test_offers_come_from_flags_or_from_a_file(command, run, active, tmp_path):
    active.write_csv(path := tmp_path / "active.csv")
    (tmp_path / "settings.toml").write_text(
        'budget = 2000\nout = "run"\nmodels = ["logit"]\n'
        '[[offers]]\nname = "gift: small"\ncost = 20\naccept_rate = 0.3\ncapacity = 9\n'
    )
    flags = ["--budget", "2000", "--offer", "gift: small:cost=20, accept-rate=0.3,capacity=9"]
    results = [
        json.loads(command("plan", run, path, "--json", *options)[1])
        for options in (flags, ["--config", tmp_path / "settings.toml"])
    ]
    gift = Offer("gift: small", cost=20, accept_rate=0.3, capacity=9)
    assert results == [plan(run, path, budget=2000, offers=gift).to_dict()] * 2
    assert results[0]["contacted"] == 9
    assert "Write it like" in command("plan", run, path, "--offer", "gift:price=3")[2]


def test_an_offer_that_drives_customers_away_goes_to_nobody(study, active):
    harmful = Offer("gift", cost=1000, contact_cost=0, accept_rate="uplift")
    assert not len(plan(study, active.with_columns(uplift=-50.0), offers=harmful))


def test_it_warns_of_levels_that_are_new_to_the_curve(study, active, usual):
    renamed = active.with_columns(pl.col("plan").replace("Plus", "Gold"), risk=0.3)
    chosen = plan(study, renamed, score="risk", retention="by:plan")
    assert "'Gold'" in warning(chosen, "levels-new-to-the-curve")


def test_a_plan_carries_the_doubts_of_its_run(scored, tmp_path):
    table = scored.with_columns(eager=(1 + pl.col("good")) / 2)
    economics = eprofits.Economics(accept_rate=0.2)
    study = eprofits.evaluate(table, score=["good", "eager"], economics=economics, out=tmp_path)
    lost = -study.table.filter(name="eager")["e_profits"][0]
    for run in (study, tmp_path):
        chosen = plan(run, table, score="Eager")
        assert f"Contacting the customers that it chose lost {lost:,.0f}." in chosen.verdict
        assert "model-not-proven" in codes(chosen)
        assert "model was made: 'eager' is not calibrated" in " ".join(chosen.warnings)
    assert "Do not count on" not in plan(tmp_path, table).verdict
    assert "never judged 'noisy'" in plan(tmp_path, table, score="noisy").verdict
    nothing = eprofits.evaluate(table, score="eager", economics=economics)
    assert "Nor did any other model" in plan(nothing, table).verdict


def test_headers_may_be_spelt_another_way(study, active, usual):
    respelt = active.rename({"monthly_revenue": "MonthlyRevenue", "contract": "CONTRACT "})
    assert plan(study, respelt).contacts.equals(usual.contacts)
