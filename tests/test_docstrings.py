"""help() on any public name describes every parameter, and shows an example that runs."""

import doctest
import inspect
import pydoc
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from eprofits import Economics, Offer, metrics
from eprofits._docstrings import documented
from public import MODULES, members, parameters, public

PUBLIC = {f"{module}.{name}": owner for module in MODULES for name, owner in public(module).items()}
every_name = pytest.mark.parametrize("name", PUBLIC)


def described(owner):
    """The names that have a description in the Parameters section."""
    doc = (inspect.getdoc(owner) or "") + "\n"
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-{3,}$|\Z)", doc, re.M | re.S)
    lines = re.findall(r"^(\S.*)\n +\S", section[1] if section else "", re.M)
    return {name.lstrip("*") for line in lines for name in line.partition(" : ")[0].split(", ")}


def undescribed(owner):
    names = [parameter.name for parameter in parameters(owner) or ()]
    return [name for name in names if name not in described(owner)]


@every_name
def test_every_parameter_is_described(name):
    assert undescribed(PUBLIC[name]) == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_methods_and_properties_are_described(name):
    faults = {}
    for member_name, member in members(PUBLIC[name]).items():
        if inspect.isroutine(member) or isinstance(member, property):
            if not inspect.getdoc(member):
                faults[member_name] = "no docstring"
            elif undescribed(member):
                faults[member_name] = undescribed(member)
    assert faults == {}


@pytest.fixture(scope="module")
def passed_examples():
    """A command and its result share an example, which need not run twice."""
    return set()


@every_name
def test_there_is_an_example_that_runs(name, passed_examples, tmp_path, monkeypatch):
    """It starts from an empty namespace and an empty folder, as a reader who pastes it does."""
    monkeypatch.chdir(tmp_path)
    owner = PUBLIC[name]
    main_doc = inspect.cleandoc(owner.__doc__ or "")
    assert "\nExamples\n--------\n" in main_doc
    assert ">>> " in pydoc.render_doc(owner), "help() does not show the example."
    methods = filter(inspect.isroutine, members(owner).values())
    for doc in [main_doc, *(inspect.getdoc(method) or "" for method in methods)]:
        test = doctest.DocTestParser().get_doctest(doc, {"__name__": "reader"}, name, None, 0)
        assert test.examples or doc is not main_doc
        source = tuple(example.source + example.want for example in test.examples)
        if source not in passed_examples:
            report = []
            outcome = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
            assert not outcome.failed, "".join(report)
            passed_examples.add(source)


GLOSSARY = """
rate
    Shared.
size, width
    In rows. By default there is one.
extra
    A keyword.
**more
    The rest.
"""


def test_a_docstring_is_completed_in_the_order_of_the_signature():
    @documented("rate\n    Overridden.", GLOSSARY, keywords={"extra": "all"})
    def function(width, unknown, rate=0.5, size=1, **more):
        """Summary.

        Parameters
        ----------
        width
            Its own.

        Returns
        -------
        int
        """

    assert function.__doc__.split("\n") == [
        *("Summary.", "", "Parameters", "----------"),
        *("width", "    Its own."),
        *("rate", "    Shared.", "    The default is ``0.5``."),
        *("size", "    In rows. By default there is one."),
        *("extra", "    A keyword.", '    The default is ``"all"``.'),
        *("**more", "    The rest."),
        *("", "Returns", "-------", "int"),
    ]
    assert undescribed(function) == ["unknown"]


def test_the_metrics_import_where_python_removes_docstrings():
    subprocess.run([sys.executable, "-OO", "-c", "import eprofits.metrics"], check=True)


def test_reprs_are_one_line(customers):
    y = np.arange(500) % 2 == 0
    many = np.linspace(0, 1, 500)
    matrix = metrics.CostMatrix().add_tp_benefit("rate * clv").add_fp_cost(11).alias("value", "clv")
    matrix.set_default(rate=stats.beta(6, 14), clv=many)
    metric = metrics.Metric(matrix, metrics.Cost())
    seen = []

    class Watching(metrics.Strategy):
        def score(self, costs, sample):
            seen.extend([self, costs, sample])
            return 0.0

    metrics.Metric(matrix, Watching())(y, many)
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months", pos_label="Yes")
    economics.fit(customers, customers["churned"])
    named = public("eprofits.metrics").values()
    classes = filter(inspect.isclass, named)
    objects = [
        *(member for member in named if not inspect.isclass(member)),
        *(strategy() for strategy in classes if issubclass(strategy, metrics.Strategy)),
        *(matrix, matrix.parameters["clv"], metric, metric.scorer(clv="worth"), *seen),
        *(metric.bind(y), metrics.empb_score.bind(y, clv=many), metrics.Direction.MAXIMIZE),
        metrics.MixtureComponent(1.0, metric, {"clv": many}),
        *(economics.scorer(), economics.scorer(metrics.Profit()), Offer("call", cost=5)),
    ]
    assert [text for text in map(repr, objects) if "\n" in text or len(text) > 250] == []


def test_printing_a_matrix_or_a_metric_shows_the_table():
    matrix = metrics.CostMatrix().add_fp_cost(11).add_fn_cost("clv").set_default(clv=200)
    assert repr(matrix) == "<CostMatrix: tp_cost = 0; fp_cost = 11; fn_cost = clv; tn_cost = 0>"
    assert str(matrix).splitlines()[1].split() == ["Targeted", "0", "11"]
    assert str(metrics.Metric(matrix, metrics.Cost())).endswith(str(matrix))
