import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import typer

from eprofits import Economics, evaluate, plan
from eprofits.api import _demo
from eprofits.cli._commands import app
from eprofits.economics import _knapsack

QUICK = ("--models", "logit", "--folds", 3, "--jobs", 1)


@pytest.fixture
def file(command, scored):
    scored.write_csv("scored.csv")
    return "scored.csv"


def test_compare_writes_a_run_and_keeps_it(command, customers):
    customers.write_parquet("customers.parquet")
    arguments = ("compare", "customers.parquet", "--out", "run", *QUICK)
    status, out, err = command(*arguments)
    assert status == 0
    assert "Contacting everyone" in out
    for phrase in ("Tenure: 'tenure_months', in months", "'cancel_reason' is not used", "8 of 8"):
        assert phrase in err
    before = Path("run/results.json").read_text()

    status, _, err = command(*arguments, "--seed", 1)
    assert (status, Path("run/results.json").read_text()) == (2, before)
    assert "--force" in err
    assert "Tuning" not in err
    assert command(*arguments, "--seed", 1, "--force")[0] == 0
    assert Path("run/results.json").read_text() != before


def test_json_is_the_python_result(command, file, scored):
    status, out, _ = command(
        "evaluate", file, "--score", "good", "--score", "noisy", "--accept-rate", 0.4, "--json"
    )
    expected = evaluate(scored, score=["good", "noisy"], economics=Economics(accept_rate=0.4))
    assert (status, json.loads(out)) == (0, expected.to_dict())


def test_a_flag_overrides_the_settings_file(command, file):
    Path("mine.toml").write_text(
        '\ufeffscore = ["good"]\r\nmargin = 0.5\noffer-rate = 0.2\nthreshold = 0.4\nfolds = 3',
        encoding="utf-8",
    )
    assert (
        command("evaluate", file, "--config", "mine.toml", "--margin", 0.6, "--out", "run")[0] == 0
    )
    stored = json.loads(Path("run/settings.json").read_text())
    assert (stored["economics"]["margin"], stored["economics"]["offer_rate"]) == (0.6, 0.2)
    assert (stored["threshold"], stored["scores"]) == (0.4, ["good"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [("margn = 1", "Did you mean 'margin'"), ("margin = ", "line 1"), ("seed = 1.5", "seed")],
)
def test_bad_settings_file(command, file, settings, message):
    Path("mine.toml").write_text(settings + "\n")
    status, _, err = command("evaluate", file, "--score", "good", "--config", "mine.toml")
    assert status == 2
    assert message in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "empty.csv"], "empty"),
        (["compare", "absent.csv"], "absent.csv"),
        (["compare", "scored.csv", "--margin", "30"], "--margin must be between 0 and 1"),
        (["compare", "scored.csv", "--margin", "30%"], "--margin"),
        (["compare", "scored.csv", "--accept-rate", "nan"], "--accept-rate"),
        (["compare", "scored.csv", "--revenue", "nope"], "Unknown column 'nope'"),
        (["compare", "scored.csv", "--out", "empty.csv/run"], "not a folder"),
        (["evaluate", "scored.csv"], "--score"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(command, file, arguments, message):
    Path("empty.csv").touch()
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert sorted(path.name for path in Path().iterdir()) == ["empty.csv", "scored.csv"]


def test_names_stay_text_in_the_terminal(command, scored):
    name = "[/red]\x1b[2J:smile:"
    scored.with_columns(pl.col("good").alias(name)).write_parquet("odd.parquet")
    status, out, err = command("evaluate", "odd.parquet", "--score", name, "--score", "noisy")
    assert status == 0
    assert r"[/red]\x1b[2J:smile:" in out
    assert "\x1b[2J" not in out + err


def test_a_name_that_the_terminal_cannot_encode(command, scored, monkeypatch):
    scored.rename({"good": "模型"}).write_parquet("odd.parquet")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert command("evaluate", "odd.parquet", "--score", "模型")[0] == 0
    assert rb"\u6a21\u578b earns more" in sys.stdout.buffer.getvalue()


@pytest.mark.slow
def test_demo(command, two_folds, monkeypatch):
    for name, size in {"CUSTOMERS": 1000, "CAMPAIGNS": 2, "_TUTORIAL_CUSTOMERS": 200}.items():
        monkeypatch.setattr(_demo, name, size)
    folder = Path("eprofits-demo")
    (folder / "simulated-export").mkdir(parents=True)
    (folder / "campaigns.db").write_text("What an earlier demo left")
    status, out, err = command("demo", *QUICK, "--json")
    assert status == 0, err
    printed = json.loads(out)
    assert (printed["as_of"], printed["plan"]["campaign"]) == ("2025-12-31", 2)
    assert printed["plan"]["currency"] == "$"
    assert len(pl.read_csv(printed["list"])) == printed["plan"]["contacted"] > 0
    assert "a call keeps 35%" in err
    written = {path.name for path in folder.iterdir()}
    assert written >= {"report.html", "site", "subscriptions.csv", "logins.csv"}
    assert written >= {"tickets.csv", "stripe-subscriptions.csv", "accounts.csv"}

    status, out, _ = command("update", folder, "--json")
    assert (status, json.loads(out)["list"]) == (0, printed["list"])
    status, _, err = command("demo", "--out", folder)
    assert (status, "already holds a demo" in err) == (2, True)


def test_the_demo_never_replaces_a_real_project(command):
    folder = Path("eprofits-demo")
    (folder / "simulated-export").mkdir(parents=True)
    (folder / "eprofits.toml").write_text('customers = "our-own.csv"')
    (folder / "campaigns.db").write_text("Our campaigns")
    status, _, err = command("demo")
    assert (status, "which no demo wrote" in err) == (2, True)
    assert (folder / "campaigns.db").read_text() == "Our campaigns"


def test_help_and_metrics_import_nothing_heavy():
    program = (
        "import sys, eprofits.metrics, eprofits.cli\n"
        "try: eprofits.cli.main(['compare', '--help'])\n"
        "finally: print({'sklearn', 'sympy', 'numba', 'scipy.stats', 'polars'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.split()[-1] == b"set()"


@pytest.mark.slow
def test_what_a_library_prints_in_c_does_not_spoil_the_json(command, file):
    """SciPy's solver leaves a line in C's buffer, which is flushed at the exit."""
    assert command("evaluate", file, "--score", "good", "--accept-rate", 1, "--out", "run")[0] == 0
    program = (
        "import ctypes, eprofits.cli, eprofits.economics._knapsack as solver\n"
        "real, c = solver.linprog, ctypes.CDLL(None)\n"
        "solver.linprog = lambda *a, **k: c.printf(b'noise') and real(*a, **k)\n"
        "eprofits.cli.main()"
    )
    arguments = [sys.executable, "-c", program, "plan", "run", file, "--budget", "900", "--json"]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(arguments, capture_output=True, check=True, env=buffered)
    assert json.loads(done.stdout)["contacted"] > 0


def test_the_library_leaves_standard_output_alone(scored, monkeypatch, capfd):
    real = _knapsack.linprog
    monkeypatch.setattr(_knapsack, "linprog", lambda *a, **k: os.write(1, b"x") and real(*a, **k))
    plan(evaluate(scored, score="good"), scored, budget=900, accept_rate=1)
    assert "x" in capfd.readouterr().out


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_help_has_an_example_that_parses_and_no_python_type(command, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    out = command(name, "--help")[1]
    assert not re.search(r"<(bool|str|list)", command("--help")[1] + out)
    parser = typer.main.get_command(app).commands[name]
    assert "Example" in out
    for example in parser.epilog.split("\n\n")[1:]:
        assert example.split()[:2] == ["eprofits", name]
        parser.make_context(name, example.split()[2:])
