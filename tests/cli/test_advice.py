"""A message advises only flags that the command has, and no repeated flag is lost in silence."""

import re
from pathlib import Path

import polars as pl
import pytest
import typer

import eprofits
from eprofits.cli._commands import app
from eprofits.settings._campaigns import AuditSettings, PlanSettings
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    EvaluateSettings,
)

SETTINGS = [AuditSettings, CheckSettings, CompareSettings, EvaluateSettings, PlanSettings]
FLAGS = {
    name: {flag for each in command.params for flag in each.opts}
    for name, command in typer.main.get_command(app).commands.items()
}
# Only a call in Python can meet a message that names these.
PYTHON_ONLY = {"economics", "offers", "pos_label", "top", "baseline", "confidence", "name", "entry"}
PYTHON_ONLY |= {"strategy", "per_customer"}


def test_every_argument_in_the_source_is_advised_only_where_it_is_a_flag():
    home = Path(eprofits.__file__).parent
    folders = ["api", "campaign", "io", "report", "study", "tables", "value"]
    source = "".join(p.read_text("utf-8") for each in folders for p in (home / each).rglob("*.py"))
    names = set(re.findall(r"(?<!`)`([a-z_]+)=`", source)) - PYTHON_ONLY
    assert len(names) > 30
    for kind in SETTINGS:
        flags = FLAGS[kind.__name__.removesuffix("Settings").lower()]
        for name in names:
            advised = "Set" in kind.advised(f"It failed. Set `{name}=`.")
            assert advised == (f"--{name.replace('_', '-')}" in flags), (kind, name)


def test_what_commands_really_say(command, study, scored):
    study.save("run")
    row = pl.int_range(pl.len())
    tables = {
        "clean": scored,
        "word": scored.with_columns(age=pl.when(row == 3).then(pl.lit("old")).otherwise("age")),
        "text": scored.with_columns(monthly_revenue="plan"),
        "infinite": scored.with_columns(usage_hours=float("inf")),
    }
    for name, table in tables.items():
        table.write_csv(f"{name}.csv")
    runs = [("plan", "run", f"{name}.csv", "--out", f"{name}-list.csv") for name in tables]
    runs += [("audit", "clean-list.csv", "clean.csv"), ("check", "word.csv")]
    for arguments, status in zip(runs, [0, 2, 2, 2, 0, 2], strict=True):
        code, out, err = command(*arguments)
        assert code == status
        assert set(re.findall(r"--[a-z-]+", out + err)) <= FLAGS[arguments[0]]
    assert "--drop" in err


def test_a_repeated_flag_adds_up_or_warns(command, scored):
    scored.write_csv("all.csv")
    scored[:700].write_csv("a.csv")
    scored[700:].write_csv("b.csv")
    same = ["evaluate", "all.csv", "--score", "good", "--json"]
    _, whole, quiet = command(*same, "--history", "all.csv", "--margin", 0.5)
    parts = ["--history", "a.csv", "--history", "b.csv", "--margin", 0.1, "--margin", 0.5]
    _, out, err = command(*same, *parts)
    assert out == whole
    assert "--margin was given 2 times, and only the last one counts." in err
    assert "was given" not in quiet


@pytest.mark.parametrize(
    "nested",
    ["=" + "[" * 5000 + "]" * 5000, "=" + "{a=" * 5000 + "1" + "}" * 5000, ".a" * 5000 + "=1"],
    ids=["lists", "tables", "dotted keys"],
)
def test_a_deeply_nested_settings_file(command, nested):
    Path("deep.toml").write_text(f"drop{nested}")
    status, _, err = command("check", "any.csv", "--config", "deep.toml")
    assert status == 2
    assert "deep.toml" in err
