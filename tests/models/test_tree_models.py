"""Trees, their ensembles, and evolved formulas."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, xlogy

from cost_problems import loss, model, problem
from eprofits import metrics as m
from eprofits import models as em
from eprofits.models.trees._kernels import best_split
from eprofits.models.trees._nodes import bin_features, row_stakes
from eprofits.models.trees._tree import _MANY_ROWS
from messages import refused

X, Y, COSTS = problem()
GAIN = np.where(Y, COSTS["fn_cost"], -COSTS["fp_cost"])


def impurity(gain, criterion):
    won = gain[gain > 0].sum()
    lost = -gain[gain < 0].sum()
    whole = (won + lost) or 1
    entropy = -xlogy(won, won / whole) - xlogy(lost, lost / whole)
    return {"cost": min(won, lost), "gini": 2 * won * lost / whole, "entropy": entropy}[criterion]


def exhaustive(table, gain, criterion, least):
    impurities = [impurity(gain, criterion)]
    for values, gaps in product(table.T, (False, True)):
        for limit in values[~np.isnan(values)]:
            left = np.where(np.isnan(values), gaps, values <= limit)
            if least <= left.sum() <= len(left) - least:
                impurities.append(
                    impurity(gain[left], criterion) + impurity(gain[~left], criterion)
                )
    return min(impurities)


@given(st.integers(0, 10**6), st.sampled_from(["cost", "gini", "entropy"]), st.integers(1, 4))
def test_splits_match_exhaustive_search(seed, criterion, least):
    rng = np.random.default_rng(seed)
    table = rng.integers(6, size=(24, 3)).astype(float)
    y = np.arange(24) % 2
    table[rng.random(table.shape) < 0.15 * (seed % 2)] = np.nan
    stakes = rng.gamma(1, 5, 24)
    gain = np.where(y, stakes, -stakes)
    best = exhaustive(table, gain, criterion, least)
    stump = em.CSTreeClassifier(
        criterion=criterion, max_depth=1, min_samples_leaf=least, ccp_alpha=None
    )
    leaves = stump.fit(table, y, fn_cost=stakes, fp_cost=stakes)._nodes.leaves(table)
    assert sum(impurity(gain[leaves == leaf], criterion) for leaf in set(leaves)) == pytest.approx(
        best
    )
    if criterion == "gini":  # which seeds the evolved trees
        bins, _ = bin_features(table)
        fall, *_ = best_split(
            bins,
            rows=np.arange(24),
            stakes=row_stakes(gain),
            features=np.arange(3),
            min_leaf=least,
            draws=np.full(3, -1.0),
            exact=False,
        )
        assert impurity(gain, "gini") - fall == pytest.approx(best)


@pytest.mark.parametrize("settings", [{}, {"min_impurity_decrease": 0.004}, {"max_leaf_nodes": 5}])
def test_many_rows_grow_the_same_tree_on_bins(settings):
    table = X.round(1)
    table[::7, 0] = np.nan
    tree = em.CSTreeClassifier(max_depth=3, min_samples_leaf=20, ccp_alpha=None, **settings)
    expected = tree.fit(table, Y, **COSTS).decision_function(table)
    copies = _MANY_ROWS // len(Y) + 1
    costs = {cell: np.tile(values, copies) for cell, values in COSTS.items()}
    tree.set_params(min_samples_leaf=20 * copies)
    tree.fit(np.tile(table, (copies, 1)), np.tile(Y, copies), **costs)
    assert tree.decision_function(table) == pytest.approx(expected)


@pytest.mark.parametrize("price", [0, 0.003, 0.02, 1])
def test_pruning_finds_the_cheapest_subtree(price):
    settings = {"max_depth": 3, "min_samples_leaf": 5}
    whole = em.CSTreeClassifier(ccp_alpha=None, **settings).fit(X, Y, **COSTS)._nodes

    def subtrees(node):
        yield whole.totals[node, :2].min() + price * np.abs(GAIN).sum()
        if whole.feature[node] >= 0:
            yield from map(sum, product(*map(subtrees, whole.children[node])))

    pruned = em.CSTreeClassifier(ccp_alpha=price, **settings).fit(X, Y, **COSTS)
    cost = m.expected_cost_loss(Y, pruned.predict(X), **COSTS) * len(Y)
    leaves = str(pruned).count(" rows, ")
    assert cost + leaves * price * np.abs(GAIN).sum() == pytest.approx(min(subtrees(0)))


@pytest.mark.parametrize(
    "tree",
    [
        em.CSTreeClassifier(),
        em.CSTreeClassifier(criterion="cost", ccp_alpha=None),
        em.CSTreeClassifier(criterion="cost", splitter="random", max_leaf_nodes=3, ccp_alpha=None),
        model("ProfTree"),
    ],
)
def test_printed_rules_decide_as_the_tree_does(tree):
    frame = pd.DataFrame(X.copy(), columns=["a,b", "a[b]", "a<b", "Educação"])
    frame.iloc[::7, 0] = np.nan
    tree.set_params(max_depth=3, min_samples_leaf=20).fit(frame, Y, **COSTS)
    lines = str(tree).splitlines()

    def follow(row, at=0):
        test = re.fullmatch(r"( *)if (.+?) (?:<= (\S+)|is present)( or missing)?:", lines[at])
        if not test:
            return lines[at].split()[0] == "target"
        value = row[test[2]]
        left = bool(test[4]) if np.isnan(value) else value <= float(test[3] or "inf")
        return follow(row, at + 1 if left else lines.index(test[1] + "else:", at) + 1)

    assert [follow(row) for row in frame.to_dict("records")] == (tree.predict(frame) == 1).tolist()
    sizes = [int(size) for size in re.findall(r"\((\d+) rows", str(tree))]
    assert (sum(sizes), min(sizes) >= 20) == (len(X), True)
    assert 2 <= len(sizes) <= (tree.get_params().get("max_leaf_nodes") or 8)


def test_evolution_finds_what_no_greedy_split_sees():
    table = np.array(list(product([0.0, 1], repeat=3)) * 30)
    y = (table[:, 1] != table[:, 2]).astype(int)
    greedy = em.CSTreeClassifier(criterion="cost").fit(table, y, fp_cost=1, fn_cost=1)
    evolved = em.ProfTreeClassifier(max_depth=2).fit(table, y, fp_cost=1, fn_cost=1)
    assert (greedy.score(table, y), evolved.score(table, y)) == (0.5, 1)


def test_the_printed_formula_decides_as_the_model_does():
    y = (X[:, 0] * X[:, 1] > 0.2).astype(int)
    frame = pd.DataFrame(3 * X + 1, columns=list("abcd"))
    fitted = em.ProfSRClassifier(function_set=["add", "sub", "mul"], patience=15)
    rule, *legend = str(fitted.fit(frame, y, **COSTS)).splitlines()
    for line in legend:
        name, value = line.split(" = ")
        rule = rule.replace(name, f"({value})")
    by_hand = frame.eval(rule.removeprefix("target if "))
    assert (by_hand == fitted.predict(frame)).mean() > 0.998
    assert fitted.score(frame, y) > 0.93


@pytest.mark.parametrize("combination", ["mean_gain", "majority_voting", "weighted_voting"])
@pytest.mark.parametrize("member", [None, em.CSLogitClassifier()])
def test_members_combine_as_stated(member, combination):
    bag = em.CSBaggingClassifier(member, 7, combination=combination).fit(X, Y, **COSTS)
    if combination != "mean_gain":
        evidence = [fitted.predict(X) - 0.5 for fitted in bag.estimators_]
    elif member is None:
        evidence = [fitted._nodes.stakes(X) @ [-1, 1] for fitted in bag.estimators_]
    else:
        evidence = [expit(fitted.decision_function(X)) - 0.5 for fitted in bag.estimators_]
    np.testing.assert_array_equal(bag.predict(X), bag.estimator_weights_ @ evidence > 0)
    assert (bag.estimator_weights_.min() == 0) == (combination == "weighted_voting")


def test_bagging_uses_its_members_loss_on_some_features():
    member = em.CSLogitClassifier(loss=m.expected_cost_loss_churn)
    bag = em.CSBaggingClassifier(member, 4, max_features=2).fit(X, Y, clv=100 * COSTS["fn_cost"])
    assert {fitted.coef_.shape for fitted in bag.estimators_} == {(1, 2)}
    with refused("sample-too-large"):
        model("CSForest", bootstrap=False, max_samples=None, combination="weighted_voting").fit(
            X, Y, **COSTS
        )


def test_every_strategy_grows_the_same_tree():
    grown = {
        str(model("CSTree", loss=loss(strategy)).fit(X, Y, **COSTS))
        for strategy in (m.Cost(), m.AUEPC(), m.MaxProfit())
    }
    assert len(grown) == 1
