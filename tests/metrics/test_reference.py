"""Values that were confirmed independently, and the examples of Empulse's manual."""

import json
import re

import numpy as np
import pytest
import sympy
import sympy.stats

from eprofits import metrics
from shared import shared

REFERENCE = json.loads(shared("reference/metrics.json").read_text())


def arguments(case):
    data = REFERENCE["datasets"][case["dataset"]]
    parameters = {
        name: np.array(data["arrays"][value[1:]]) if str(value).startswith("@") else value
        for name, value in case["params"].items()
    }
    return (data["y_true"], data["y_score"]), parameters


def metric_of(case, **settings):
    if "function" in case:
        return getattr(metrics, case["function"])
    symbols = {name: sympy.Symbol(name) for name in case["params"]}
    for name, (family, *values) in case["random"].items():
        symbols[name] = getattr(sympy.stats, family)(name, *values)
    matrix = metrics.CostMatrix()
    for cell, term in case["matrix"].items():
        getattr(matrix, f"add_{cell}")(sympy.sympify(term, locals=symbols))
    return metrics.Metric(matrix, getattr(metrics, case["strategy"])(**settings))


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["id"])
def test_scores(case):
    data, parameters = arguments(case)
    expected = pytest.approx(case["expected"], rel=case["rtol"])
    assert metric_of(case)(*data, **parameters) == expected
    if case.get("strategy") == "MaxProfit":
        assert metric_of(case, integration_method="quad")(*data, **parameters) == expected


@pytest.mark.parametrize("case", REFERENCE["rate_cases"], ids=lambda case: case["id"])
def test_rates(case):
    data, parameters = arguments(case)
    rate = metric_of(case).optimal_rate(*data, **parameters)
    assert rate == pytest.approx(case["expected"], rel=case["rtol"])


def test_the_strategy_examples_run_after_a_change_of_import(capsys):
    page = shared("sources/empulse-strategies.txt").read_text(encoding="utf-8")
    code = re.findall(r"^(?:from |import |print\(|\w+ = |    |\)$).*", page, re.MULTILINE)
    exec("\n".join(code).replace("empulse", "eprofits"), {})
    printed = [float(line) for line in capsys.readouterr().out.split()]
    expected = [1.3375, -3.2031855, -1.675, 0.465, 1 - 1.3375 / 1.5, 26.250139, 26.250139]
    assert printed == pytest.approx([*expected, -0.375, 0.6786967, 1.3375, -1.3375], rel=1e-4)
