"""A command imports only what its job needs, as that is most of its time on a usual export."""

import json
import os
import subprocess
import sys

import pytest
from projects import JULY, VOUCHER, refresh

import eprofits

NOVEMBER = "2025-11-15"
SHOW_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from eprofits.cli import main
main(sys.argv[1:])
"""
SHOW_PROCESS = """
import atexit, gc, os, sys
from eprofits.cli import main
assert "numpy" not in sys.modules  # which reads the environment as it loads
atexit.register(lambda: print(gc.isenabled(), os.getenv("OPENBLAS_THREAD_TIMEOUT")))
main({arguments})
"""
FOR_TRAINING = {
    "eprofits.selection",
    "eprofits.models.boosting",
    "eprofits.models.linear",
    "eprofits.models.trees",
    "eprofits.data.infer._history",
    "sklearn.compose",
    "sklearn.ensemble",
}
FOR_OTHER_JOBS = {"duckdb", "numba", "plotly", "skops.io", "sympy"}


def run(line):
    """Return the command's JSON, and the modules that it imported."""
    printed = subprocess.run(
        [sys.executable, "-c", SHOW_MODULES, *line.split(), "--as-of", NOVEMBER, "--json"],
        capture_output=True,
        text=True,
    )
    assert printed.stdout, printed.stderr
    imported = set(printed.stderr.splitlines()[-1].split())
    assert "polars" in imported
    return json.loads(printed.stdout), imported


@pytest.fixture
def hazard_run(july):
    """A run whose winner is stored as plain values, and a later export."""
    terms = {"economics": eprofits.Economics(margin=0.5), "offers": VOUCHER, "as_of": JULY}
    eprofits.compare("subscriptions.csv", **terms, models="hazard", folds=2, jobs=1, out="run")
    refresh(NOVEMBER)


def test_the_audit_of_a_ledger_needs_no_model(july):
    refresh(NOVEMBER)
    audit, imported = run("audit subscriptions.csv --ledger retention/campaigns.db --out a.html")
    assert len(audit["campaigns"]) == 1
    assert not imported & {"sklearn", "scipy.special", "scipy.stats", "scipy.optimize", "pandas"}
    assert not imported & {"eprofits.models", "eprofits.metrics._metric", *FOR_OTHER_JOBS}


def test_a_stored_run_is_used_without_the_code_that_trains(hazard_run):
    _, imported = run("monitor run subscriptions.csv --out monitor.html")
    assert not imported & {"sklearn.tree", "sqlalchemy", *FOR_TRAINING, *FOR_OTHER_JOBS}

    plan, imported = run("plan run subscriptions.csv --out contacts.csv")
    assert plan["contacted"] > 0
    assert not imported & {"sqlalchemy", *FOR_TRAINING, *FOR_OTHER_JOBS}


@pytest.mark.parametrize(("arguments", "timeout"), [("None", "4"), ("sys.argv[1:]", "None")])
def test_only_the_owner_of_a_process_changes_it(july, arguments, timeout):
    program = SHOW_PROCESS.format(arguments=arguments)
    environment = dict(os.environ)
    environment.pop("OPENBLAS_THREAD_TIMEOUT", None)
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "campaigns", "retention/campaigns.db"],
        env=environment,
        text=True,
    )
    assert printed.split()[-2:] == ["True", timeout]
