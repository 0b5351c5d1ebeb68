"""Planning a campaign from a run, as a user does."""

import json

import numpy as np
import openpyxl
import polars as pl
import pytest

import eprofits
from eprofits import DataWarning, InputError, Offer, plan


@pytest.fixture(scope="module")
def active():
    later = eprofits.simulate_customers(800, seed=5).drop("churned", "cancel_reason")
    return later.with_columns(pl.col("customer_id").str.replace("C", "00"))


@pytest.fixture(scope="module")
def run(study, tmp_path_factory):
    study.save(folder := tmp_path_factory.mktemp("run"))
    return folder


def test_the_default_offer_is_that_of_the_run(study, run, active):
    contacts = plan(run, active).contacts
    assert contacts.equals(plan(study, active).contacts)
    listed = contacts.join(active, "customer_id")
    clv = study.economics.set_params(lifetime_months=36).lifetime_value(listed)
    risk = listed["churn_probability"].to_numpy()
    contact = np.maximum(0.03 * clv, 5)
    assert listed["clv"].to_numpy() == pytest.approx(clv)
    assert listed["cost"].to_numpy() == pytest.approx(0.1 * clv + contact)
    assert listed["expected_gain"].to_numpy() == pytest.approx(risk * clv - 0.1 * clv - contact)
    assert (contacts["expected_gain"] > 0).all()
    assert contacts["expected_gain"].is_sorted(descending=True)


def test_the_probabilities_are_those_that_were_judged(study, run, customers):
    everyone = Offer("free", cost=0, contact_cost=0)
    contacts = plan(run, customers.drop("churned"), offers=everyone).contacts
    both = study.predictions.join(contacts, left_on="id", right_on="customer_id")
    assert len(both) == len(study.predictions)
    assert both["churn_probability"].to_numpy() == pytest.approx(
        both[f"probability_{study.winner}"].to_numpy()
    )


def test_a_zero_budget_gives_only_the_header(run, active, tmp_path):
    chosen = plan(run, active, budget=0, out=tmp_path / "contacts.csv")
    assert (tmp_path / "contacts.csv").read_text().splitlines() == [
        "customer_id,offer,churn_probability,clv,cost,expected_gain,control,reason_1,reason_2,"
        "reason_3,contact_cost,accept_rate,assignment_probability,stratum,date,horizon,run"
    ]
    assert chosen.verdict.startswith("Contact nobody.")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_ids_stay_text_and_find_their_outcomes(run, active, tmp_path, suffix):
    ids = ["=1+1", "+44 20", "-5", "@x", "007", "7", "{=A1}", "12345678901234567890"]
    few = active.head(len(ids)).with_columns(customer_id=pl.Series(ids))
    out = tmp_path / f"contacts.{suffix}"
    plan(run, few, offers=Offer("=free", cost=0, contact_cost=0), control=0.5, out=out)
    if suffix == "xlsx":
        cells = [row[0] for row in openpyxl.load_workbook(out).active.iter_rows(min_row=2)]
        assert {(cell.value, cell.data_type) for cell in cells} == {(each, "s") for each in ids}
    elif suffix == "csv":
        written = pl.read_csv(out, infer_schema=False)
        assert set(written["customer_id"]) == {"'" * (each[0] in "=+-@") + each for each in ids}
        assert set(written["offer"]) == {"'=free"}
    found = eprofits.audit(out, pl.DataFrame({"customer_id": ids, "churned": [0, 1] * 4})).to_dict()
    assert (found["contacted"], found["control"], found["unmatched"]) == (4, 4, [])


def test_a_horizon_shifts_the_probabilities_to_the_curve(study, active):
    chosen = plan(study, active, horizon=6, offers=Offer("free", cost=0, contact_cost=0))
    curve, tenure = study.economics.curve_, active["tenure_months"]
    expected = (1 - curve.survival(tenure + 6) / curve.survival(tenure)).sum()
    assert chosen.contacts["churn_probability"].sum() == pytest.approx(expected)
    assert chosen.to_dict()["horizon"] == 6
    assert plan(study, active).to_dict()["horizon"] is None


def test_an_uplift_column_is_the_acceptance_rate(study, active):
    uplift = active.with_columns(
        Uplift=pl.Series(np.resize([0.9, 0.0, -0.2, None], len(active)).tolist())
    )
    chosen = plan(study, uplift, offers=Offer("gift", cost=5, accept_rate="uplift"))
    assert set(chosen.contacts["accept_rate"]) == {0.9}
    assert "negative for 200 customers" in " ".join(chosen.warnings)
    assert "Left out 200 rows" in " ".join(chosen.warnings)


@pytest.mark.parametrize("header", ["customer_id\n", "Customer ID\n", ""])
def test_nobody_on_the_do_not_contact_list_is_listed(study, active, tmp_path, header):
    best = plan(study, active).contacts["customer_id"][:3].to_list()
    # The second has been through a spreadsheet.
    (tmp_path / "no.csv").write_text(f"{header}{best[0]}\n{int(best[1])}\n {best[2]} \n")
    chosen = plan(study, active, do_not_contact=tmp_path / "no.csv", control=0.2)
    assert not set(best) & set(chosen.contacts["customer_id"])
    assert chosen.to_dict()["do_not_contact"] == 3


def test_customers_who_left_are_not_listed(study, customers):
    chosen = plan(study, customers)
    assert set(chosen.contacts.join(customers, "customer_id")["churned"]) == {"No"}
    assert chosen.to_dict()["already_churned"] == (customers["churned"] == "Yes").sum()


def test_it_warns_of_new_levels_and_drift_only_when_there_are_some(study, active):
    assert not [
        each for each in plan(study, active).warnings if "moved" in each or "'plan'" in each
    ]
    changed = active.with_columns(
        pl.col("plan").replace("Plus", "Gold"), pl.col("usage_hours") * 60
    )
    with pytest.warns(DataWarning) as caught:
        plan(study, changed)
    said = [str(each.message) for each in caught]
    assert any("Gold" in each and "'plan'" in each for each in said)
    assert any("moved" in each and "'usage_hours'" in each for each in said)


def test_a_reason_is_an_input_that_raises_the_risk(study, active):
    reasons = pl.concat(plan(study, active).contacts.select("^reason_.$").iter_columns())
    assert (reasons == "contract: Monthly").sum() > 20
    assert not (reasons == "contract: Two years").any()


def test_other_economics_change_the_money_and_not_the_risk(run, active):
    usual, other = (plan(run, active, **each).contacts for each in ({}, {"margin": 0.6}))
    both = usual.join(other, "customer_id")
    assert both["clv_right"].to_numpy() == pytest.approx(2 * both["clv"].to_numpy())
    assert both["churn_probability_right"].equals(both["churn_probability"])


def test_a_run_of_evaluate_plans_from_the_score_column(customers, active, tmp_path):
    def scored(frame):
        return frame.with_columns(risk=1 / (2 + pl.col("tenure_months") / 10))

    eprofits.evaluate(scored(customers), score="risk", out=tmp_path)
    both = plan(tmp_path, scored(active)).contacts.join(scored(active), "customer_id")
    assert len(both)
    assert both["churn_probability"].equals(both["risk"])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda frame: frame.drop("contract"), {}, "no column 'contract'"),
        (lambda frame: pl.concat([frame, frame[:2]]), {}, "2 duplicate ids"),
        (None, {"budget": -1}, "budget"),
        (None, {"control": 1}, "control"),
        (None, {"horizon": 0}, "horizon"),
        (None, {"budgit": 5}, "budgit"),
        (None, {"tenure_unit": "days"}, "fixed by the run"),
        (None, {"offers": [Offer("a"), Offer("a")]}, "same name"),
        (None, {"out": "contacts.txt"}, "must end in"),
    ],
)
def test_bad_input_names_its_cause(study, active, change, settings, message):
    with pytest.raises(InputError, match=message):
        plan(study, change(active) if change else active, **settings)


def test_no_file_is_replaced_unasked(study, active, tmp_path):
    active.write_csv(path := tmp_path / "active.csv")
    with pytest.raises(InputError, match="exists already"):
        plan(study, active, out=path)
    with pytest.raises(InputError, match="is an input"):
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
        json.loads(command("plan", run, path, "--json", *each)[1])
        for each in (flags, ["--config", tmp_path / "settings.toml"])
    ]
    gift = Offer("gift: small", cost=20, accept_rate=0.3, capacity=9)
    assert results == [plan(run, path, budget=2000, offers=gift).to_dict()] * 2
    assert results[0]["contacted"] == 9
    assert "Write it like" in command("plan", run, path, "--offer", "gift:price=3")[2]


def test_opt_outs_are_never_read_from_another_id(study, active):
    best = plan(study, active, offers=None).contacts["customer_id"][:3]
    requests = pl.DataFrame({"request_id": [1, 2, 3], "who": best})
    with pytest.raises(InputError, match="needs a column 'customer_id'"):
        plan(study, active, do_not_contact=requests)
    chosen = plan(study, active, do_not_contact=requests.rename({"who": "CustomerID"}))
    assert not set(best) & set(chosen.contacts["customer_id"])


def test_every_likeness_of_an_opt_out_is_barred(study, active, tmp_path):
    few = active[:6].with_columns(customer_id=pl.Series(["7", "007", "AB", "ab", "AB-ID", "x"]))
    (tmp_path / "no.csv").write_text("AB-ID\n7\nAB\n")
    free = Offer("free", cost=0, contact_cost=0)
    chosen = plan(study, few, offers=free, do_not_contact=tmp_path / "no.csv")
    assert chosen.contacts["customer_id"].to_list() == ["x"]


def test_an_offer_that_drives_customers_away_goes_to_nobody(study, active):
    harmful = Offer("gift", cost=1000, contact_cost=0, accept_rate="uplift")
    assert not len(plan(study, active.with_columns(uplift=-50.0), offers=harmful))


def test_a_horizon_warns_where_the_curve_does_not_apply(study, active, customers):
    def said(customers, **settings):
        return " ".join(plan(study, customers, horizon=12, **settings).warnings)

    past = (active["tenure_months"] + 12 > customers["tenure_months"].max()).sum()
    assert f"For {past} customers, the forecast reaches past" in said(active)
    assert "horizon" not in said(active, retention="weibull")
    assert "a selection" in said(active.filter(contract="Monthly"))


def test_it_warns_of_levels_that_are_new_to_the_curve(study, active):
    renamed = active.with_columns(pl.col("plan").replace("Plus", "Gold"), risk=0.3)
    said = plan(study, renamed, score="risk", retention="by:plan").warnings
    assert "the retention curve never saw in training: 'Gold'" in " ".join(said)


def test_a_plan_carries_the_doubts_of_its_run(scored, tmp_path):
    table = scored.with_columns(eager=1 - pl.col("good") / 2)
    economics = eprofits.Economics(accept_rate=0.2)
    study = eprofits.evaluate(table, score=["good", "eager"], economics=economics, out=tmp_path)
    lost = -study.table.filter(name="eager")["e_profits"][0]
    for run in (study, tmp_path):
        chosen = plan(run, table, score="Eager")
        assert f"Contacting the customers that it chose lost {lost:,.0f}." in chosen.verdict
        assert any(
            "model was made: 'eager' gives higher scores" in each for each in chosen.warnings
        )
    assert "Do not count on" not in plan(tmp_path, table).verdict
    assert "never judged 'noisy'" in plan(tmp_path, table, score="noisy").verdict
    nothing = eprofits.evaluate(table, score="eager", economics=economics)
    assert "Nor did any other model" in plan(nothing, table).verdict


def test_headers_may_be_spelt_another_way(study, active):
    respelt = active.rename({"monthly_revenue": "MonthlyRevenue", "contract": "CONTRACT "})
    assert plan(study, respelt).contacts.equals(plan(study, active).contacts)
