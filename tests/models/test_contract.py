"""What models rely on in metrics and costs: objectives, and a cost matrix's parameters."""

import numpy as np
import pytest
from scipy import stats

from cost_problems import loss, model, problem
from eprofits import metrics as m
from eprofits.models._wrapping import costs_for
from messages import refused

X, Y, COSTS = problem()


def four():
    return m.expected_cost_loss.cost_matrix


def by_hand(fn="fn_cost"):
    matrix = m.CostMatrix().add_tp_cost("tp_cost").add_fp_cost("fp_cost").add_fn_cost(fn)
    return matrix.add_tn_cost("tn_cost").set_default(tn_cost=0, fn_cost=0, fp_cost=0, tp_cost=0)


@pytest.mark.parametrize(
    ("matrix", "gets_gains"),
    [
        (four(), True),
        (by_hand(), True),
        (four().constrain("fp_cost", 0).mark_outlier_sensitive("fn_cost"), True),
        (by_hand("2 * fn_cost"), False),
        (four().alias("miss", "fn_cost"), False),
        (four().set_default(fp_cost=1), False),
        (four().set_default(fp_cost=np.zeros(3)), False),
        (four().set_default(fp_cost=stats.norm()), False),
    ],
)
def test_the_four_costs_are_known_by_their_structure(matrix, gets_gains):
    inner = model("CSLogit", loss=m.Metric(matrix, m.Cost()))
    given = costs_for(inner, [5.0, -2.0], {"fn_cost": 7, "other": 1})
    assert given == ({"fn_cost": 5, "fp_cost": 2} if gets_gains else {"fn_cost": 7})


def test_a_matrix_describes_its_parameters():
    matrix = m.CostMatrix().add_tp_benefit("clv - price").add_fp_cost("price")
    matrix.alias({"value": "clv", "fee": "price"}).set_default(fee=1)
    clv = m.Parameter("clv", frozenset({"tp"}), required=True, outlier_sensitive=True)
    price = m.Parameter("price", frozenset({"tp", "fp"}), required=False, outlier_sensitive=False)
    parameters = matrix.mark_outlier_sensitive("value").parameters
    assert parameters == {"clv": clv, "value": clv, "price": price, "fee": price}
    assert m.empc_score.cost_matrix.parameters.keys() == m.empc_score.parameter_names


def test_an_objective_cannot_be_changed_and_leaves_its_inputs_alone():
    y = Y == 1
    weights = np.linspace(1, 2, len(Y))
    whole = loss(m.MaxProfit()).bind(y, sample_weight=weights, **COSTS)
    np.testing.assert_array_equal(whole.y, y)
    np.testing.assert_array_equal(whole.weights, weights)
    for objective in (whole, whole.take([0, 1])):
        arrays = objective.y, objective.weights, objective.gain, objective.counted_gain
        assert not any(array.flags.writeable for array in arrays)
    assert y.flags.writeable
    assert weights.flags.writeable


@pytest.mark.parametrize("strategy", [m.Cost(), m.LogCost(), m.Savings(), m.MaxProfit()])
def test_an_objectives_members_agree(strategy):
    objective = loss(strategy).bind(Y, **COSTS)
    margin = X[:, 0]
    ranks = isinstance(strategy, m.MaxProfit)
    assert (objective.strategies, objective.probabilities) == ((strategy,), not ranks)
    averaged = np.where(Y, COSTS["fn_cost"].mean(), -COSTS["fp_cost"].mean())
    assert objective.counted_gain == pytest.approx(averaged if ranks else objective.gain)
    dearer = loss(strategy).bind(Y, **{name: 100 * cost for name, cost in COSTS.items()})
    assert dearer.relative_loss(margin) == pytest.approx(objective.relative_loss(margin))
    mean, *slopes = objective.smooth_loss(margin)
    losses, *by_row = objective.row_loss(objective.counted_gain, margin)
    assert mean == pytest.approx(losses.mean())
    np.testing.assert_array_equal(slopes, by_row)
    with refused("wrong-length", match="length 3"):
        objective.smooth_loss(margin[:3])


def test_only_one_built_in_strategy_has_a_row_loss():
    class Own(m.Cost):
        def derivatives(self, costs, sample):
            return super().derivatives(costs, sample)

    assert loss(Own()).bind(Y, **COSTS).row_loss is None
    assert m.empcs_score.bind(Y).row_loss is None
