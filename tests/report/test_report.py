"""The numbers and words of a report, without a browser."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eprofits import Economics, evaluate
from eprofits._money import Money
from eprofits.evaluation._sensitivity import RateGrid
from eprofits.report._chart import Axis
from eprofits.report._study_verdict import against_other_models
from messages import refused


def test_figures_hold_the_leaderboard_numbers(study):
    best, size = study.table.to_dicts()[0], len(study.predictions)

    def curve(figure, series=study.winner):
        return study.figures[figure].data.filter(series=series).drop("series").to_numpy().T

    share, profit = curve("profit")
    assert np.interp(best["contacted"] / size, share, profit) == pytest.approx(best["e_profits"])
    assert profit[-1] == pytest.approx(study.baselines["everyone"])
    assert np.trapezoid(*curve("roc")[::-1]) == pytest.approx(best["auc"], abs=2e-3)
    assert curve("lift")[1, 1] == pytest.approx(best["top_decile_lift"])
    assert curve("calibration")[1].mean() == pytest.approx(study.predictions["churned"].mean())
    rate, profit = curve("acceptance", "Chosen list")
    assert np.interp(0, profit, rate) == pytest.approx(best["break_even_accept_rate"])
    months, retained = curve("retention", "estimate")
    assert retained == pytest.approx(study.economics.curve_.survival(months))


def test_ready_values_need_no_retention_curve(scored):
    frame = scored.drop("tenure_months", "monthly_revenue").with_columns(
        ltv=pl.col("usage_hours") * 50
    )
    study = evaluate(frame, score="good")
    assert "retention" not in study.figures
    assert "taken as each customer" in study.to_html()


def test_every_figure_is_also_a_plotly_figure_and_an_svg_file(study):
    for figure in study.figures.values():
        assert len(figure.plot.data) >= len(figure._chart.series) > 0
    texts = ElementTree.fromstring(drawn := study.figures["profit"].to_svg()).itertext()
    assert {"Total profit, at most", "LightGBM", "100%"} <= set(texts)
    assert study.figures["profit"].to_svg() == drawn
    rates = study.figures["acceptance"]
    assert list(rates.plot.data[0].y) == rates.data.filter(series="Chosen list")[:, 2].to_list()


@pytest.mark.parametrize(
    ("currency", "amount", "text"),
    [
        ("$", -1234.4, "-$1,234"),
        ("CHF", 2.594, "CHF\xa02.59"),
        ("€", 99.999, "€100"),
        (None, 0.00123, "0.0012"),
        (None, 3e9, "3,000,000,000"),
        ("$", -1e-9, "$0"),
        ("$", -0.0, "$0"),
    ],
)
def test_amounts(currency, amount, text):
    assert Money(currency)(amount) == text


@given(st.floats(-1e12, 1e12))
def test_an_amount_reads_back_as_itself_and_zero_has_no_sign(amount):
    for text in (Money("$")(amount), Money("$").exact(amount)):
        value = float(re.sub("[$,]", "", text))
        assert value == pytest.approx(amount, rel=0.05, abs=1e-6)
        assert text.startswith("-") == (value < 0)


def test_ticks_are_written_in_full():
    axis = Axis.of_money("profit", "Profit", Money("$"))
    assert axis.ticks([-0.002, -1e-19, 0.002]) == ["-$0.002", "$0.000", "$0.002"]
    assert axis.ticks([0, 2e9]) == ["$0", "$2,000,000,000"]
    assert Axis("share", "Share", True).ticks([0.005, 0.01]) == ["0.5%", "1.0%"]


@pytest.mark.parametrize(
    ("currency", "code"),
    [
        ("", "not-text"),
        (5, "not-text"),
        ("100", "bad-currency"),
        ("US dollars", "bad-currency"),
        ("$\n$", "bad-currency"),
    ],
)
def test_a_currency_is_a_symbol_or_a_code(scored, currency, code):
    with refused(code, match="`currency=`"):
        evaluate(scored, score="good", currency=currency)


def test_totals_are_scaled_to_the_whole_base(study, customers):
    whole, best = study.to_dict()["whole_base"], study.table.row(0, named=True)
    assert whole["customers"] == len(customers)
    assert whole["e_profits"] == pytest.approx(best["e_profits_per_customer"] * len(customers))
    assert f"past leavers included, that is about {whole['contacted']:,}" in study.verdict


def test_the_verdict_says_why_the_top_earner_was_not_chosen(study):
    results = study._results
    order = np.argsort([row.e_profits for row in results.leaderboard])  # the poorest first
    candidates = [results.candidates[position] for position in order]
    leaderboard = [results.leaderboard[position] for position in order]
    swapped = replace(results, candidates=candidates, leaderboard=leaderboard, over_models={})
    sentences = against_other_models(swapped)
    assert "is chosen because it did best on the training" in " ".join(sentences)
    alone = replace(swapped, candidates=candidates[:1], leaderboard=leaderboard[:1])
    assert against_other_models(alone) == []


@pytest.mark.parametrize("threshold", ["break-even", 0.4])
def test_the_grid_of_rates_equals_lists_drawn_one_by_one(scored, threshold):
    economics = Economics(accept_rate=0.33)
    study = evaluate(scored, score="good", threshold=threshold, economics=economics)
    grid, accepts = RateGrid.from_results(study._results), [*np.arange(21) / 20, 0.33]
    expected = study.sensitivity(accept_rate=sorted(accepts))
    assert grid.redrawn[0].profit[5] == pytest.approx(expected["e_profits"].to_numpy())
    assert grid.everyone.profit[5] == pytest.approx(expected["everyone"].to_numpy())
    own = [total[5, 7] for total in (grid.kept.contacted, grid.kept.profit, grid.kept.spend)]
    assert own == pytest.approx(study.table["contacted", "e_profits", "spend"].row(0))


def test_the_drivers_are_those_that_were_planted():
    rng, size = np.random.default_rng(0), 4000
    frame = pl.DataFrame(
        {
            "plan": rng.choice(["basic", "plus", "pro"], size),
            "logins": rng.integers(0, 100, size),
            "noise": rng.normal(size=size),
            "city": rng.integers(0, 200, size).astype(str),
            "ltv": rng.uniform(100, 900, size),
        }
    ).with_columns(city="c" + pl.col("city"), tier="t" + pl.col("plan"))
    frame = frame.with_columns(
        risk=0.35 + 0.4 * (pl.col("plan") == "basic") - 0.003 * pl.col("logins")
    )
    frame = frame.with_columns(churned=rng.random(size) < frame["risk"].to_numpy())
    found = evaluate(frame, score="risk").to_dict()["why_customers_leave"]
    first, second = found["drivers"]  # and not the copy of the plan
    assert (first["column"], first["riskiest"]["group"]) == ("plan", "basic")
    assert first["riskiest"]["churn_rate"] == frame.filter(plan="basic")["churned"].mean()
    assert second["column"] == "logins"
    assert second["riskiest"]["group"].startswith("0 to")
    assert second["safest"]["group"].endswith("to 99")
    low, high = map(int, re.findall(r"\d+", (top := found["at_risk"][0])["segment"]))
    rows = frame.filter(pl.col("logins").is_between(low, high), plan="basic")
    assert top["value_at_risk"] == pytest.approx(rows["risk"] @ rows["ltv"])
    shuffled = frame.with_columns(pl.col("churned").shuffle(1))
    assert evaluate(shuffled, score="risk").to_dict()["why_customers_leave"] is None


def test_small_numbers_and_risky_cities_are_named_so_that_they_can_be_told_apart():
    rng, size = np.random.default_rng(1), 3000
    frame = pl.DataFrame({"city": rng.integers(0, 60, size), "errors": rng.uniform(0, 0.004, size)})
    risk = 0.05 + 0.5 * (pl.col("city") < 6) + 60 * pl.col("errors")
    frame = frame.with_columns(risk=risk, city="c" + pl.col("city").cast(pl.String), ltv=500.0)
    frame = frame.with_columns(churned=rng.random(size) < frame["risk"].to_numpy())
    found = evaluate(frame, score="risk", keep="errors").to_dict()
    city, errors = found["why_customers_leave"]["drivers"]
    assert re.fullmatch("c[0-5], c[0-5] or 4 more", city["riskiest"]["group"])
    assert errors["riskiest"]["group"] == "0.0032 to 0.0040"


def test_the_advice_names_a_simple_rule_that_pays_and_a_free_offer_needs_no_rate(scored):
    economics = Economics(accept_rate=0.5, lifetime_months=36)
    study = evaluate(scored, score="useless", economics=economics)
    advice = study._brief.answers[0]
    assert advice.short == "Try a simple rule, and no model"
    assert f"earned {study.baselines['simple_rule']:,.0f} here" in advice.note
    free = evaluate(scored, score="good", economics=Economics(offer_rate=0, min_contact_cost=0))
    assert "The list costs nothing unless it keeps someone." in free.verdict
    assert "-0%" not in free.to_html()
