"""Matrices, metrics as objects, and the named metrics."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sympy
import sympy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score

import eprofits
from eprofits import Economics, InputError
from eprofits import metrics as m
from eprofits.costs import _expression
from messages import refused, warned

Y, S = [0, 1, 0, 1, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.8, 0.9]
NAMED = [name for name in m.__all__ if isinstance(getattr(m, name), m.Metric | m.MixtureMetric)]


def value_of(term, **parameters):
    return m.Metric(m.CostMatrix().add_tp_cost(term), m.Cost())([1], [1], **parameters)


def test_published_values():
    assert m.empc(Y, S) == pytest.approx((23.8755934, 0.8743701))
    assert m.empc_score.optimal_threshold(Y, S) == 0.2
    assert m.mpc_score(Y, S) == pytest.approx(23.875)
    assert m.empcs(Y, S)[0] == m.empcs_score(Y, S) == pytest.approx(0.0974702, abs=1e-7)
    assert m.mpcs_score(Y, S) == pytest.approx(0.03835)
    assert m.empa(Y, S, direct_selling=1, check_input=False) == pytest.approx((3706.25, 0.875))
    assert m.empb(Y, S, clv=200) == pytest.approx(((4 * 42 - 3 * 25) / 8, 0.875))


def test_the_published_acquisition_scorer():
    X, y = make_classification(random_state=42)
    settings = {"alpha": 10, "beta": 0.001, "sales_cost": 2000, "contact_cost": 100}
    scorer = make_scorer(
        m.empa_score, response_method="predict_proba", direct_selling=0, **settings
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    scores = cross_val_score(LogisticRegression(), X, y, cv=folds, scoring=scorer)
    assert scores.mean() == pytest.approx(4449.0)


def test_a_scale_passed_as_the_rate_warns():
    with warned("scale-as-rate"):
        m.empa_score(Y, S, beta=1 / 0.0015)


def test_any_word_is_a_name():
    names = {"gamma": 2, "beta": 3, "lambda": 5, "S": 7, "E": 11, "I": 13, "None": 1, "é_1": 1}
    assert value_of("gamma*beta*lambda*S*E*I * None^2 * é_1 + 1e1", **names) == 30040


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("__import__('os').getcwd()", "unreadable-formula", None),
        ("a.real", "unreadable-formula", None),
        ("a[0]", "unreadable-formula", None),
        ("a # b", "unreadable-formula", None),
        ("1,5", "unreadable-formula", None),
        ("min(5, 1,000)", "comma-in-number", None),
        (sympy.Piecewise((1, sympy.Symbol("a") > 0), (0, True)), "unknown-name", "Piecewise"),
        ("2j", "unreadable-formula", None),
        ("", "unreadable-formula", None),
        ("expp(a)", "unknown-name", "Did you mean 'exp'"),
        ("log(a, 2)", "wrong-argument-count", "cannot take 2"),
        ("1e999", "not-finite", None),
        ("9**9**9", "non-finite-cost", None),
        ("(0-8)**0.5", "non-finite-cost", None),
        ("a+" * 3000 + "a", "formula-too-long", None),
        ("-" * 4000 + "1", "formula-too-deep", None),
        ("(" * 900 + "1" + ")" * 900, "formula-too-deep", None),
        ([1, 2], "invalid-cost-term", None),
        (float("nan"), "not-finite", None),
    ],
    ids=lambda text: str(text)[:20],
)
def test_bad_terms(text, code, message):
    with refused(code, match=message):
        value_of(text)


texts = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "{}+{}",
                "{}-{}",
                "{}*{}",
                "{}/(1+abs({}))",
                "(-{})",
                "({})**2",
                "max({},{})",
                "({}-{})",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@given(texts)
def test_text_sympy_and_printing_agree(text):
    values = {"a": 1.7, "b": -0.6}
    expected = pytest.approx(float(sympy.sympify(text).subs(values)), abs=1e-9)
    tree = _expression.parse(text)
    assert _expression.evaluate(tree, values) == expected
    assert _expression.evaluate(_expression.parse(_expression.show(tree)), values) == expected
    total = m.CostMatrix().add_fn_benefit(text).fn_benefit
    assert float(m.CostMatrix().add_tp_cost(total).tp_cost.subs(values)) == expected


def test_totals_and_printing():
    gamma, clv = sympy.stats.Beta("gamma", 6, 14), sympy.Symbol("clv")
    matrix = m.CostMatrix().add_tp_benefit(gamma * clv).add_tp_cost(2).add_fp_cost("clv / 4")
    assert (matrix.tp_benefit, matrix.fp_cost, matrix.tn_cost) == (gamma * clv - 2, clv / 4, 0)
    assert "gamma ~ Beta(6, 14)" in str(matrix)
    assert "<td>&lt;b&gt;</td>" in matrix.add_fn_cost(sympy.Symbol("<b>"))._repr_html_()


def test_many_terms_accumulate():
    matrix = m.CostMatrix()
    for _ in range(2000):
        matrix.add_tp_cost("a")
    assert m.Metric(matrix, m.Cost())([1], [1], a=1) == 2000


def test_aliases_defaults_and_constraints():
    matrix = m.CostMatrix().add_tp_cost("a * b").alias({"price": "a"}).set_default(price=2, b=3)
    matrix.constrain("price", 0, 9).constrain("a", upper=5).mark_outlier_sensitive("b")
    matrix.constrain(lambda p: p["price"] != p["b"], message="They must differ.")
    metric = m.Metric(matrix, m.Cost())
    matrix.add_tp_cost(100)
    assert metric.parameter_names == {"a", "b", "price"}
    assert (metric([1], [1]), metric([1], [1], a=4), metric([1], [1], price=[5])) == (6, 12, 15)
    assert metric([1], [1], price=6, validate=False) == 18
    for parameters, code, message in [
        ({"price": 6}, "broken-constraint", "at most 5"),
        ({"a": [1, -1]}, "broken-constraint", "between 0 and 9, not -1"),
        ({"a": stats.uniform(0, 7)}, "broken-constraint", "at most 5"),
        ({"b": 2}, "broken-constraint", "must differ"),
        ({"a": 1, "price": 1}, "duplicate-parameter", None),
        ({"prise": 1}, "unknown-name", "Did you mean 'price'"),
    ]:
        with refused(code, match=message):
            metric([1, 1], [1, 1], **parameters)
    with refused("unknown-name", match="Unknown parameter 'c'"):
        m.Metric(matrix.set_default(c=1), m.Cost())


def test_other_strategies_put_the_mean_inside_the_formula():
    assert value_of("x**2", x=stats.uniform(0, 4)) == 4
    assert value_of(sympy.stats.Exponential("x", sympy.Symbol("rate")) ** 2, rate=0.5) == 4
    assert value_of(stats.poisson(3)) == pytest.approx(3)


@pytest.mark.parametrize(
    ("metric", "change", "code", "message"),
    [
        (m.empc_score, {"clvv": 1}, "unknown-name", "Did you mean 'clv'"),
        (m.empc_score, {"y_score": np.ones((8, 2))}, "wrong-shape", "positive class's column"),
        (m.empc_score, {"y_true": [], "y_score": []}, "no-rows", None),
        (m.empc_score, {"y_score": [np.nan] * 8}, "not-finite", None),
        (
            m.empc_score,
            {"y_true": pd.Series(Y), "y_score": pd.Series(S)[::-1]},
            "misaligned-index",
            None,
        ),
        (
            m.empb_score,
            {"y_score": pd.Series(S), "clv": pd.Series(S)[::-1]},
            "misaligned-index",
            None,
        ),
        (m.empc_score, {"clv": [1, 2]}, "wrong-length", "length 2"),
        (m.empc_score, {"alpha": 0}, "invalid-distribution", None),
        (m.empa_score, {"beta": 0}, "no-finite-mean", None),
        (m.mpc_score, {"accept_rate": 30}, "broken-constraint", "between 0 and 1"),
        (m.empb_score, {}, "missing-parameter", "needs a value for 'clv'"),
        (m.auepc_score, {"clv": 1, "sample_weight": S}, "weights-not-supported", None),
        (m.auepc_score.optimal_rate, {"clv": 1}, "no-best-cutoff", None),
        (m.empcs_score, {"success_rate": 0.95}, "broken-constraint", "at most 1"),
        (m.empcs_score, {"rio": 0.2}, "unknown-name", "Did you mean 'roi'"),
        (m.expected_cost_loss, {}, "zero-costs", None),
        (m.max_profit_score, {}, "zero-costs", None),
        (
            m.expected_cost_loss,
            {"fp_cost": 1, "y_score": np.arange(8)},
            "out-of-range",
            "Probabilities",
        ),
        (
            m.expected_savings_score,
            {"fp_cost": 1},
            "free-baseline",
            "'zero_one' baseline costs nothing",
        ),
        (
            m.expected_savings_score,
            {"fp_cost": 1, "baseline": "ones"},
            "unknown-name",
            "Did you mean 'one'",
        ),
        (m.savings_score, {"fp_cost": 1, "baseline": "prior"}, "baseline-without-decisions", None),
        (m.savings_score, {"fn_cost": 1, "y_true": [1] * 8}, "free-baseline", None),
        (m.lift_score, {"fraction": 0}, "out-of-range", "above 0"),
    ],
)
def test_bad_calls(metric, change, code, message):
    given = {"y_true": Y, "y_score": S} | change
    with refused(code, match=message):
        metric(given.pop("y_true"), given.pop("y_score"), **given)


@pytest.mark.parametrize("name", NAMED)
def test_named_metrics_pickle_and_clone(name):
    metric = getattr(m, name)
    given = {key: 90 for key in ("clv", "fp_cost", "fn_cost") if key in metric.parameter_names}
    for twin in (pickle.loads(pickle.dumps(metric)), clone(metric, safe=False)):
        assert (twin.__name__, twin(Y, S, **given)) == (name, metric(Y, S, **given))


def test_mixture_is_the_law_that_it_spells_out():
    parts = [m.MixtureComponent(lambda p: 1 - p["luck"], m.mpc_score, {"accept_rate": 0})]
    parts.append(m.MixtureComponent("luck", m.mpc_score, {"accept_rate": 1}))
    mixture, law = m.MixtureMetric(parts, {"luck": 0.5}), stats.bernoulli(0.3)
    for method in ("score", "optimal_rate", "optimal_threshold"):
        expected = getattr(m.mpc_score, method)(Y, S, accept_rate=law, clv=90)
        assert getattr(mixture, method)(Y, S, luck=0.3, clv=90) == pytest.approx(expected)
    with refused("invalid-mixture-weights"):
        mixture(Y, S, luck=1.5)
    with refused("unknown-name", match="Unknown parameter 'accept_rate'"):
        mixture(Y, S, accept_rate=0.2)
    with refused("invalid-mixture-weights"):
        m.MixtureMetric([m.MixtureComponent(0.5, m.mpc_score)])
    with refused("mixed-directions"):
        m.MixtureMetric([parts[0], m.MixtureComponent(0.5, m.expected_cost_loss)])


@pytest.mark.parametrize("strategy", [m.Cost(), m.Profit(), m.LogCost(), m.LogCost(bounded=True)])
def test_gradients_match_finite_differences(strategy):
    metric = m.Metric(m.expected_cost_loss.cost_matrix, strategy)
    objective = metric.bind(Y, fp_cost=np.arange(8) - 2, fn_cost=5, sample_weight=S)
    margin = np.linspace(-2, 2, 8)
    slopes = [
        objective.loss(special.expit(margin + step)) - objective.loss(special.expit(margin - step))
        for step in 1e-5 * np.eye(8)
    ]
    gradient, curvature = objective.derivatives(margin)
    np.testing.assert_allclose(gradient / 8, np.array(slopes) / 2e-5, atol=1e-8)
    assert (curvature >= 0).all()


def test_a_mixture_checks_every_name():
    with refused("unknown-name", match="Did you mean 'clv'"):
        m.MixtureMetric([m.MixtureComponent(1, m.mpc_score)], {"clvv": 9})
    aliased = m.Metric(m.mpc_score.cost_matrix.alias("v", "clv"), m.MaxProfit())
    mixture = m.MixtureMetric([m.MixtureComponent(lambda _: 1, aliased)], {"clv": 5})
    assert mixture(Y, S, v=200) == pytest.approx(23.875)
    with refused("broken-constraint", match="between 0 and 10"):
        mixture.constrain("clv", 0, 10)(Y, S, v=200)
    with refused("unknown-name", match="Did you mean 'clv'"):
        mixture.constrain("clvv", 0, 10)
    assert m.empcs_score(Y, S, roi=0) == pytest.approx(0.1375)


def test_a_default_with_another_index_is_refused():
    metric = m.Metric(m.mpc_score.cost_matrix.set_default(clv=pd.Series(S)), m.Profit())
    with refused("misaligned-index"):
        metric(pd.Series(Y)[::-1], S)


def test_decisions_have_a_cost_on_one_class():
    costs = {"tp_cost": 1, "fn_cost": 5, "fp_cost": 2}
    assert m.cost_loss([1, 1, 1], [0, 1, 0], **costs) == pytest.approx(11)
    assert m.cost_loss(["no", "no"], [0, 1], pos_label="yes", **costs) == pytest.approx(2)
    assert m.savings_score([1, 1, 1], [0, 1, 0], baseline="zero", **costs) == pytest.approx(4 / 15)


def test_scorers_fail_before_a_search():
    with refused("missing-parameter", match="needs a value for 'clv'"):
        m.empb_score.scorer()
    with refused("broken-constraint", match="between 0 and 1"):
        m.mpc_score.scorer(accept_rate=30)
    with pytest.raises(InputError, match="nobody costs nothing"):
        Economics(clv="value").scorer(m.Savings())
    assert Economics(clv="value").scorer(m.Savings(), baseline="one").__name__ == "savings"


def test_bound_objective():
    clv = np.arange(1.0, 9) * 100
    objective = m.empb_score.bind(Y, clv=clv)
    gain, part = np.where(Y, 0.285 * clv, -0.05 * clv) - 15, m.empb_score(Y[2:], S[2:], clv=clv[2:])
    clv[:] = 0
    assert objective.gain == pytest.approx(gain)
    assert objective.scale == pytest.approx(np.abs(gain).mean())
    assert objective.take(np.arange(2, 8)).loss(S[2:]) == pytest.approx(-part)
    assert objective.cutoff(S) == m.auepc_score.bind(Y, clv=np.arange(1, 9) * 100).cutoff(S) == 0.2
    assert not hasattr(objective, "derivatives")
    with pytest.raises(ValueError, match="read-only"):
        objective.gain[0] = 1


def test_scorers_read_columns_in_each_fold():
    X, y = make_classification(random_state=0, n_features=4)
    frame = pl.DataFrame(X).with_columns(loss=np.arange(100) / 10)
    folds, model, expected = StratifiedKFold(3), LogisticRegression(), []
    for fit, rows in folds.split(X, y):
        p = model.fit(frame[fit], y[fit]).predict_proba(frame[rows])[:, 1]
        expected.append(-np.mean(np.where(y[rows], (1 - p) * rows / 10, p)))
    scorer = pickle.loads(pickle.dumps(m.expected_cost_loss.scorer(fp_cost=1, fn_cost="loss")))
    assert cross_val_score(model, frame, y, cv=folds, scoring=scorer) == pytest.approx(expected)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_scorer(
            m.expected_cost_loss,
            response_method="predict_proba",
            greater_is_better=False,
            fp_cost=1,
        ).set_score_request(fn_cost=True)
        given = {"fn_cost": frame["loss"].to_numpy()}
        scores = cross_val_score(model, frame, y, cv=folds, scoring=routed, params=given)
    assert scores == pytest.approx(expected)
    with refused("array-in-scorer"):
        m.expected_cost_loss.scorer(fn_cost=np.arange(100))


def test_economics_gives_the_matrix_of_e_profits():
    X = pl.DataFrame({"value": np.arange(8.0) * 70, "takes": S})
    economics = Economics(clv="value", accept_rate="takes", offer_rate=0.2)
    total = m.e_profits_score(Y, S, clv=X["value"], accept_rate=S, offer_rate=0.2)
    profit = m.Metric(economics.cost_matrix(), m.Profit())
    assert 8 * profit(Y, np.array(S) > 0.5, **economics.parameters(X)) == pytest.approx(total)
    limits = profit.optimal_threshold(Y, S, **economics.parameters(X))
    assert limits == pytest.approx(economics.break_even(X))
    model = LogisticRegression().fit(X, Y)
    expected = profit(Y, model.predict_proba(X)[:, 1], **economics.parameters(X))
    assert economics.scorer(m.Cost())(model, X, Y) == pytest.approx(expected)


def test_compiled_code_runs_where_nothing_can_be_cached(tmp_path):
    # Permissions do not bind root, so files stand where the cache folders would go.
    package = tmp_path / "eprofits"
    shutil.copytree(Path(eprofits.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    blocked = package / "metrics" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    many = f"{Y} * 40_000, {S} * 40_000"  # enough rows to be worth compiling for
    program = f"import eprofits.metrics as m; print(m.__file__, m.mpc_score({many}))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | homes, text=True
    )
    assert printed.startswith(str(package))
    assert float(printed.split()[-1]) == pytest.approx(23.875)


def test_a_metric_hashes_alike_in_every_process():
    code = "import joblib, eprofits.metrics as m; print(joblib.hash([m.empcs_score, m.empb_score]))"
    seeds = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "123")
    assert len({subprocess.check_output([sys.executable, "-c", code], env=s) for s in seeds}) == 1
