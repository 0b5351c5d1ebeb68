import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from eprofits import Economics, compare, evaluate, simulate_customers
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._statistics import auc_influence
from eprofits.metrics import Cost, Metric, e_profits_breakdown
from messages import refused
from ties import false_alarms


class Contrary(Cost):
    def score(self, costs, sample):
        return -super().score(costs, sample)


@pytest.fixture(scope="module")
def tuned(customers):
    grid = {"max_depth": [2, 4, 7], "min_samples_leaf": [1, 30]}
    models = {
        "logit": "logit",
        "bayes": GaussianNB(),
        "gini": (DecisionTreeClassifier(), grid),
        "entropy": (DecisionTreeClassifier(criterion="entropy"), grid),
    }
    return compare(customers, models=models, tune_on="auc,f1,e-profits", folds=3, jobs=1)


def test_each_objective_picks_by_cross_validation(tuned):
    table = tuned.statistics["by_objective"]
    for row in tuned.statistics["best_by_objective"].to_dicts():
        assert row["cv_score"] == table.filter(objective=row["objective"])["cv_score"].max()
        assert row["e_profits_bootstrap_mean"] == pytest.approx(row["e_profits"], rel=0.02)
        assert row["e_profits_low"] < row["e_profits"] < row["e_profits_high"]
    assert tuned.winner == table["name"][0]
    assert "The model that each objective picks" in tuned.to_html()


def test_tests_agree_with_scipy(tuned):
    found = tuned.statistics
    table = found["by_objective"].filter(pl.col("name") != "average").sort("name")
    best = dict(found["best_by_objective"].select("objective", "e_profits").rows())
    assert len(found["objective_differences"]) == 3
    for row in found["objective_differences"].to_dicts():
        first, second = (
            table.filter(objective=row[key])["e_profits"] for key in ("first", "second")
        )
        assert row["difference"] == pytest.approx(best[row["first"]] - best[row["second"]])
        assert row["mean_family_difference"] == pytest.approx((first - second).mean())
        if (first != second).sum() > 1:
            assert row["wilcoxon_p"] == pytest.approx(stats.wilcoxon(first, second).pvalue)
    distinct = table.unique(["name", "parameters"])
    for row in found["rank_agreement"].to_dicts():
        expected = stats.spearmanr(distinct["auc"], distinct[row["profit"]].round(4)).statistic
        assert (row["models"], row["spearman"]) == (len(distinct), pytest.approx(expected))
        assert -1 <= row["low"] < row["high"] <= 1


@pytest.mark.parametrize("models", [2, pytest.param(6, marks=pytest.mark.slow)])
def test_equally_good_models_are_rarely_told_apart(models):
    # At a true rate of 5%, 150 trials exceed 9% about once in a hundred seeds.
    assert false_alarms(150, 1000, models) <= 0.09


def test_few_groups_do_not_make_models_look_different():
    rng, groups = np.random.default_rng(0), np.arange(6)
    limits = [
        Bootstrap.from_profits(rng.normal(size=(6, 2)), 0, groups).lead(0, 1) for _ in range(150)
    ]
    assert np.mean([not lead.tied for lead in limits]) <= 0.09


def test_the_headline_owns_up_to_a_pick_that_earns_less():
    worst = Metric(Economics().cost_matrix(), Contrary())
    models = {"logit": "logit", "stump": DecisionTreeClassifier(max_depth=1)}
    study = compare(simulate_customers(6000), models=models, tune_on=worst, folds=3, jobs=1)
    assert study.verdict.startswith("stump did best in training, but")


def test_sensitivity_is_the_run_under_other_economics(scored):
    scores = ["good", "noisy"]
    table = evaluate(scored, score=scores).sensitivity()
    assert table["setting"].n_unique() == 4
    for setting, value in [
        ("margin", 0.1),
        ("offer_rate", 0.3),
        ("accept_rate", 0.2),
        ("retention_cap", 0.95),
    ]:
        other = evaluate(scored, score=scores, economics=Economics(**{setting: value}))
        rows = table.filter(setting=setting, value=value).sort("rank")
        assert rows["e_profits"].to_list() == pytest.approx(other.table["e_profits"].to_list())
        assert rows["everyone"][0] == pytest.approx(other.baselines["everyone"])


def test_bad_sensitivity(study):
    with refused("unknown-name", match="Did you mean 'margin'"):
        study.sensitivity(margins=[0.2])
    with refused("out-of-range", match="between 0 and 1"):
        study.sensitivity(accept_rate=30)


@pytest.mark.parametrize(
    ("by", "count"),
    [("value_quintile", 5), ("tenure_band", 5), ("plan", 3), ("age", 6), ("city", 21)],
)
def test_segments_add_up(study, by, count):
    rows = study.segments(by).filter(name=study.winner)
    assert (len(rows), rows["customers"].sum()) == (count, 450)
    assert rows["e_profits"].sum() == pytest.approx(study.table["e_profits"][0])
    assert rows["everyone"].sum() == pytest.approx(study.baselines["everyone"])


def test_a_segment_by_hand(study, customers):
    held = study.predictions.filter(customers["plan"][study.predictions["row"]] == "Plus")
    scores = held[f"probability_{study.winner}"]
    profit = e_profits_breakdown(held["churned"], scores, clv=held["clv"], threshold="break-even")[
        "profit"
    ].sum()
    assert study.segments("plan").filter(segment="Plus")["e_profits"][0] == pytest.approx(profit)


def test_each_rows_influence_on_the_auc_is_what_a_little_more_weight_adds():
    rng = np.random.default_rng(0)
    y = rng.random(40) < 0.3
    scores = (rng.normal(size=40) + y).round()
    area = roc_auc_score(y, scores)
    slopes = [
        (roc_auc_score(y, scores, sample_weight=1 + 1e-6 * e) - area) / 1e-6 for e in np.eye(40)
    ]
    assert auc_influence(y, scores, area) == pytest.approx(slopes, abs=1e-7)
