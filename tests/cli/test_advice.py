"""A message advises only flags that the command has, and no repeated flag is lost in silence."""

import re
from pathlib import Path

import polars as pl
import pytest
import typer

import eprofits
from eprofits import Diagnostic
from eprofits.cli._commands import app
from eprofits.settings._campaigns import CampaignsSettings, MonitorSettings, PlanSettings
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    DemoSettings,
    EvaluateSettings,
    PrepareSettings,
)
from eprofits.settings._experiments import AuditSettings, LearnSettings
from eprofits.settings._hints import without_foreign_hints
from eprofits.settings._project import InitSettings, UpdateSettings

SETTINGS = [
    AuditSettings,
    CampaignsSettings,
    CheckSettings,
    CompareSettings,
    DemoSettings,
    EvaluateSettings,
    InitSettings,
    LearnSettings,
    MonitorSettings,
    PlanSettings,
    PrepareSettings,
    UpdateSettings,
]
FLAGS = {
    name: {flag for parameter in command.params for flag in parameter.opts}
    for name, command in typer.main.get_command(app).commands.items()
}


def flag_of(name):
    return "--" + name.replace("_", "-")


@pytest.mark.parametrize("settings_class", SETTINGS)
def test_a_hint_is_kept_only_where_its_option_is_a_flag(settings_class):
    flags = FLAGS[settings_class.__name__.removesuffix("Settings").lower()]
    of_any_command = {flag for command in FLAGS.values() for flag in command if flag[:2] == "--"}
    # In Python these are spelt otherwise, or are no options.
    of_any_command -= {"--offer", "--json", "--config"}
    assert len(of_any_command) > 70
    for flag in of_any_command:
        advice = f"Set `{flag[2:].replace('-', '_')}=`."
        error = Diagnostic("failure", "It failed.", hint=(advice, "Try again."))
        expected = (advice, "Try again.") if flag in flags else ("Try again.",)
        assert without_foreign_hints(settings_class, error).hints == expected, flag


def test_a_message_and_a_name_that_is_no_option_are_kept():
    error = Diagnostic("failure", "`cooldown=` is wrong.", hint="Give the offer a `capacity=`.")
    assert without_foreign_hints(CheckSettings, error).text == error.text


def test_messages_about_data_name_only_options_that_exist():
    """A misspelt option would be shown as a flag that no command has."""
    package = Path(eprofits.__file__).parent
    folders = ["api", "campaign", "data", "experiment", "io", "ledger", "project", "report", "run"]
    files = [file for folder in folders for file in (package / folder).rglob("*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    names = set(re.findall(r"(?<!`)`([a-z_]+)=`", source))
    assert len(names) > 30
    python_only = {"economics", "offers", "pos_label", "learners", "outcomes"}
    every_flag = set().union(*FLAGS.values())
    assert {name for name in names - python_only if flag_of(name) not in every_flag} == set()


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
