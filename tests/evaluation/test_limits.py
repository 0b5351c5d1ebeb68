"""Models under offers and a budget, against enumeration, plans and sums done by hand."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

from batch_sizes import use_batch_sizes
from eprofits import Economics, Offer, compare, evaluate, plan
from eprofits.datasets._simulated_business import World, simulate_business
from messages import codes, refused, warning

OFFERS = [
    Offer("voucher", cost=30, contact_cost=2, accept_rate=0.3),
    Offer("call", cost=0, contact_cost=45, accept_rate=0.6, capacity=2),
]
FLAT = Offer("flat", cost=0, contact_cost=10, accept_rate=1)
READY = Economics(clv="value")


def earned(frame, offers):
    """From each customer's offer by name, without the package's formulas."""
    value = frame["value"].to_numpy()
    left = frame["churned"].to_numpy()
    names = np.array(offers)
    voucher = np.where(left, 0.3 * (value - 30), -30) - 2
    return (names == "voucher") * voucher + (names == "call") * (left * 0.6 * value - 45)


@pytest.mark.parametrize("budget_on", ["worst-case", "expected"])
def test_the_list_and_perfect_foresight_are_the_best_of_all_lists(budget_on):
    rng = np.random.default_rng(3)
    p = rng.uniform(0.2, 0.9, 8)
    value = rng.uniform(200, 900, 8)
    left = np.arange(8) % 3 > 0
    frame = pl.DataFrame({"p": p, "value": value, "churned": left})
    lists = np.array([*itertools.product(["", "voucher", "call"], repeat=8)])

    def best(risk):
        sure = [earned(frame.with_columns(churned=each), lists) for each in (True, False)]
        taken = 1 - 0.7 * risk if budget_on == "expected" else 1
        cost = (lists == "voucher") * (2 + 30 * taken) + (lists == "call") * 45
        fits = (cost.sum(axis=1) <= 160) & ((lists == "call").sum(axis=1) <= 2)
        return lists[((risk * sure[0] + (1 - risk) * sure[1]).sum(axis=1) * fits).argmax()]

    limits = {"offers": OFFERS, "budget": 160, "budget_on": budget_on}
    study = evaluate(frame, score="p", economics=READY, **limits)
    assert study.predictions["offer_p"].to_list() == best(p).tolist()
    assert study.table["e_profits"][0] == pytest.approx(earned(frame, best(p)).sum())
    assert study.baselines["perfect"] == pytest.approx(earned(frame, best(left)).sum())


@pytest.fixture(scope="module")
def rivals():
    """One score knows the surest churners and no others. The other knows a little of everyone."""
    kind = np.repeat([0, 1, 2], [50, 350, 600])
    left = np.arange(1000) % 10 < np.array([10, 4, 0])[kind]
    sharp = np.where(kind == 0, 1, 140 / 950)
    broad = np.where(kind < 2, 190 / 400, 0)
    columns = {"churned": left, "value": 60.0, "sharp": sharp, "broad": broad}
    return pl.DataFrame(columns | {"kind": np.array(["x", "y", "z"])[kind]}).sample(
        fraction=1, shuffle=True, seed=0
    )


def test_a_budget_turns_the_ranking_round_and_binds_the_baselines(rivals):
    given = {"score": ["sharp", "broad"], "economics": READY, "offers": FLAT}
    free = evaluate(rivals, **given)
    tight = evaluate(rivals, **given, budget=500)
    assert (free.winner, free.table["e_profits"].to_list()) == ("broad", [7400, 2500])
    assert (tight.winner, tight.table["e_profits"][0]) == ("sharp", 2500)
    assert tight.table["contacted"].to_list() == [50, 50]
    rules = [each.to_dict()["simple_rule"] for each in (free, tight)]
    assert rules == ["kind is x or y", "kind is x"]
    assert free.baselines["everyone"] == 190 * 60 - 10_000
    expected = {"nobody": 0, "everyone": 1400 / 20, "simple_rule": 2500, "perfect": 2500}
    assert tight.baselines == pytest.approx(expected)
    assert "contacting the most valuable customers within the limits" in tight.verdict


@pytest.mark.parametrize("seed", range(3))
def test_under_a_capacity_the_baselines_take_the_most_valuable(seed):
    rng = np.random.default_rng(seed)
    is_due = rng.random(2000) < 0.3
    frame = pl.DataFrame(
        {
            "churned": rng.random(2000) < np.where(is_due, 0.5, 0.05),
            "value": rng.lognormal(6, 0.7, 2000),
            "months_to_renewal": np.where(is_due, 1, rng.integers(4, 12, 2000)),
            "p": np.where(is_due, 0.5, 0.05),
        }
    )
    call = Offer("call", cost=0, contact_cost=10, accept_rate=1, capacity=60)
    study = evaluate(frame, score="p", economics=READY, offers=call)

    def of_the_largest(rows):
        return rows.top_k(60, by="value").select((pl.col("value") * pl.col("churned") - 10).sum())

    assert study.to_dict()["simple_rule"] == "months_to_renewal is at most 1"
    assert study.baselines["everyone"] == pytest.approx(of_the_largest(frame).item())
    by_spreadsheet = of_the_largest(frame.filter(is_due)).item()
    assert study.baselines["simple_rule"] == pytest.approx(by_spreadsheet)
    # Even the true risks know no more than the spreadsheet here.
    assert study.to_dict()["beat_baselines"] == []


def test_a_threshold_bars_those_below_it_from_a_limited_list(rivals):
    given = {"score": "broad", "economics": READY, "offers": FLAT, "budget": 500}
    assert evaluate(rivals, **given, threshold=0.4).table["contacted"][0] == 50
    assert evaluate(rivals, **given, threshold=0.5).table["contacted"][0] == 0


def test_a_list_that_overspends_its_expected_budget_is_named(rivals):
    offer = Offer("voucher", cost=20, contact_cost=0, accept_rate=0.2)
    limits = {"offers": offer, "budget": 500, "budget_on": "expected"}
    study = evaluate(rivals.with_columns(p=1.0), score=["p", "sharp"], economics=READY, **limits)
    assert codes(study).count("budget-overspent") == 1
    assert "'p'" in warning(study, "budget-overspent")


@pytest.fixture(scope="module")
def limited(scored):
    offers = [OFFERS[0], Offer("share", offer_rate=0.05, capacity=20)]
    economics = Economics(lifetime_months=36, accept_rate=0.5)
    return evaluate(scored[:500], score="good", economics=economics, offers=offers, budget=2500)


def test_a_plan_takes_the_offers_of_its_run_and_makes_the_same_list(scored, tmp_path):
    # With ready values and a window, a plan takes both the values and the scores as they are.
    scored = scored.with_columns(worth=10 * pl.col("monthly_revenue"))
    limited = evaluate(
        scored[:500],
        score="good",
        window=3,
        economics=Economics(clv="worth", accept_rate=0.3),
        offers=[OFFERS[0], Offer("share", offer_rate=0.05, capacity=20)],
        budget=2500,
    )
    limited.save(tmp_path / "run")
    active = scored[:500].drop("churned")
    judged = limited.predictions.filter(offer_good="")
    listed = limited.predictions.join(judged, "id", how="anti")
    assert set(listed["offer_good"]) == {"voucher", "share"}
    for run in (limited, tmp_path / "run"):
        chosen = plan(run, active, budget=2500)
        found = chosen.contacts.select("customer_id", "offer")
        assert sorted(found.rows()) == sorted(listed.select("id", "offer_good").rows())
        assert "takes those of its run: 'voucher', 'share'" in chosen.verdict
        assert not any("budget" in each for each in chosen.warnings)
    other = plan(tmp_path / "run", active, offers=[FLAT])
    assert set(other.contacts["offer"]) == {"flat"}
    assert other.to_dict()["worst_case_spend"] <= other.to_dict()["budget"] == 2500


def test_every_table_and_figure_shows_that_list(limited, scored):
    total, contacted = (limited.table[key][0] for key in ("e_profits", "contacted"))
    segments = limited.segments()
    assert (segments["e_profits"].sum(), segments["contacted"].sum()) == pytest.approx(
        (total, contacted)
    )
    assert segments["everyone"].sum() == pytest.approx(limited.baselines["everyone"])
    curve = limited.figures["profit"].plot.data[0]
    assert (curve.x[-1], curve.y[-1]) == pytest.approx((contacted / 500, total), rel=1e-3)
    offers = [Offer(**each) for each in limited.to_dict()["limits"]["offers"]]
    economics = Economics(lifetime_months=36, accept_rate=0.1)
    again = evaluate(scored[:500], score="good", economics=economics, offers=offers, budget=2500)
    varied = limited.sensitivity(accept_rate=0.1)["e_profits"][0]
    assert varied == pytest.approx(again.table["e_profits"][0])
    assert varied != pytest.approx(total)
    with refused("offers-fix-setting", match="`offer_rate=`"):
        limited.sensitivity(offer_rate=0.1)


def test_held_out_rows_and_folds_get_their_share_of_the_limits(rivals):
    given = {"economics": READY, "models": "logit", "folds": 2, "jobs": 1, "holdout": 0.4}
    given["keep"] = "kind"
    rows = rivals.drop("sharp", "broad")
    study = compare(rows, **given, offers=FLAT, budget=200)
    # The 200 buy 20 contacts among 1,000 customers, and each goes to a sure churner.
    assert study.table.select("contacted", "e_profits").row(0) == (8, 8 * 50)
    assert study.table["cv_score"][0] == pytest.approx(20 * 50 / 1000)
    assert "40% of all, so they get a budget of 80" in study.verdict
    few = Offer("few", cost=0, contact_cost=10, capacity=10)
    kept = compare(rows, **given, offers=few, tune_on="log-loss")
    assert kept.table["contacted"][0] == 4
    assert "best value-weighted log loss" in " ".join(kept.to_dict()["assumptions"])


def test_each_campaign_of_a_backtest_has_the_whole_budget_or_that_of_its_sample(monkeypatch):
    history = simulate_business(500, World(months=12, predating=0.6)).subscriptions
    given = {"horizon": 1, "holdout": 0.2, "models": "logit", "folds": 2, "jobs": 1}
    study = compare(history, **given, offers=Offer("flat", cost=0, contact_cost=1), budget=12)
    assert len(study.backtest) > 1
    assert set(study.backtest["contacted"]) == {12}
    assert study.backtest["profit"].mean() == pytest.approx(study.table["e_profits"][0])
    assert study.backtest["everyone"].mean() == pytest.approx(study.baselines["everyone"])
    monkeypatch.setattr("eprofits.data.history._panel.MOST_ROWS", 2500)
    sample = compare(history, **given, offers=Offer("flat", cost=0, contact_cost=1), budget=12)
    share = sample.backtest["customers"].sum() / study.backtest["customers"].sum()
    assert share < 0.8
    assert sample.backtest["contacted"].mean() == pytest.approx(12 * share, abs=1.5)


def test_flags_set_the_limits_and_a_settings_file_does_not(command, rivals, tmp_path):
    rivals.write_csv("rivals.csv")
    (tmp_path / "plan.toml").write_text(
        'budget = 5\ncalibrate = true\n[[offers]]\nname = "dear"\ncost = 50\n'
    )

    def result(*more):
        usual = "rivals.csv", "--score", "broad", "--clv", "value", "--json"
        return json.loads(command("evaluate", *usual, *more)[1])

    assert result("--config", "plan.toml") == result()
    found = result("--budget", 500, "--offer", "flat:cost=0,contact_cost=10")
    assert (found["limits"]["budget"], found["models"][0]["contacted"]) == (500, 50)


@pytest.mark.parametrize("given", [{"budget": 5}, {"offers": FLAT}, {"calibrate": True}])
def test_a_lazy_frame_is_refused_and_a_large_file_is_read(given, rivals, tmp_path, monkeypatch):
    with refused("needs-memory", match=f"`{next(iter(given))}=`"):
        evaluate(rivals.lazy(), score="broad", economics=READY, **given)
    use_batch_sizes(monkeypatch, small_parquet_rows=10)
    rivals.write_parquet(path := tmp_path / "large.parquet")
    assert "row" in evaluate(path, score="broad", economics=READY, **given).predictions.columns
