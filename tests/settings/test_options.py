"""One declaration gives an option its keyword, flag, help, check, setting and stored value."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any

import pytest
import typer
from typer.testing import CliRunner

from eprofits.api._command import command
from eprofits.campaign._recording import _are_alike
from eprofits.cli._flags import with_flags
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._checks import whole
from eprofits.settings._experiments import AuditSettings
from eprofits.settings._groups import FilePath
from eprofits.settings._option import FromFile, Reads, Settings, argument, option
from messages import refused


class Grace(Settings):
    grace_days: int = option(
        default=7, metavar="DAYS", help="The gap that is no churn.", check=whole(0)
    )


class Mailing(Grace):
    first: Any = argument(default=None, help="", reads=Reads.TABLES, kw_only=False)
    more: Any = argument(default=None, help="", flag_type=list[Path], kw_only=False)
    barred: Any = option(
        default=None, help="", flag_type=list[Path], reads=Reads.TABLES, from_file=FromFile.ADDED
    )
    out: FilePath | None = option(default=None, help="", flag_type=str, from_file=FromFile.IGNORED)


@command(Grace)
def grace(settings):
    """Return the settings."""
    return settings


@command(Mailing)
def mailing(settings):
    """Return the settings."""
    return settings


def app_of(function, settings_class):
    app = typer.Typer()
    app.callback()(lambda: None)
    app.command("run")(with_flags(settings_class)(lambda invocation: invocation.run(function)))
    return app


@pytest.fixture
def typed(tmp_path, monkeypatch):
    """Give the settings that some words make, with a settings file for each text in ``files``."""
    monkeypatch.chdir(tmp_path)

    def settings_of(*words, files=()):
        arguments = ["run", *words]
        for number, text in enumerate(files):
            Path(f"{number}.toml").write_text(text)
            arguments += ["--config", f"{number}.toml"]
        return app_of(mailing, Mailing)(arguments, standalone_mode=False)

    return settings_of


def test_it_becomes_a_checked_and_documented_keyword():
    assert str(inspect.signature(grace)) == "(*, grace_days: int = 7)"
    assert "grace_days\n    The gap that is no churn." in grace.__doc__
    assert grace(grace_days=3).stored() == {"grace_days": 3}
    with refused("out-of-range", match="`grace_days=`"):
        grace(grace_days=-1)
    with pytest.raises(TypeError, match=r"grace\(\) got an unexpected keyword argument 'days'"):
        grace(days=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        grace().grace_days = 1


def test_it_becomes_a_flag_and_a_line_of_the_settings_file(typed):
    assert typed("--grace-days", "3").grace_days == 3
    assert typed(files=["grace_days = 5"]).grace_days == 5
    assert typed(files=["grace_days = 5", "grace-days = 6"]).grace_days == 6
    assert typed("--grace-days", "3", files=["grace_days = 5"]).grace_days == 3
    shown = CliRunner().invoke(app_of(grace, Grace), ["run", "--help"]).output
    assert "The gap that is no churn. Default: 7." in shown


def test_settings_know_who_set_an_option_even_to_its_default(typed):
    def origin(settings):
        return settings.was_given("grace_days"), settings.came_from_file("grace_days")

    assert origin(grace()) == origin(typed()) == (False, False)
    assert origin(grace(grace_days=7)) == (True, False)
    assert origin(typed("--grace-days", "7", files=["grace_days = 7"])) == (True, False)
    from_file = typed(files=["grace_days = 7"])
    assert origin(from_file) == origin(dataclasses.replace(from_file, out="a.csv")) == (True, True)


def test_a_file_may_add_to_an_option_or_be_ignored(typed):
    files = ['barred = "a.csv"\nout = "list.csv"', 'barred = ["b.csv"]']
    assert sorted(typed(files=files).barred) == [Path("a.csv"), Path("b.csv")]
    settings = typed("--barred", "c.csv", files=files)
    assert sorted(settings.barred) == [Path("a.csv"), Path("b.csv"), Path("c.csv")]
    assert settings.out is None


def test_arguments_may_be_optional_and_a_url_arrives_as_typed(typed):
    assert typed() == Mailing(None, None, out=None)
    url = "sqlite:////data/crm.db#a//b"
    assert typed(url, "a.csv", url, "--out", url) == Mailing(url, [Path("a.csv"), url], out=url)


def test_inputs_are_what_the_options_read():
    settings = Mailing("a.csv", barred={"old": "b.csv", "new": "c.csv"}, out="d.csv")
    assert settings.inputs() == ["a.csv", "b.csv", "c.csv"]


def test_a_ledger_knows_a_plan_by_the_options_that_it_has_always_stored():
    """With one more or less, a retry of a recorded plan would be taken for a new campaign."""
    stored = "budget budget_on max_contacts control explore horizon window score seed cooldown"
    deciding = PlanSettings("run", "today.csv", economics={}).deciding_list()
    assert list(deciding) == [*stored.split(), "measured_rates", "economics", "lead_days"]
    from_before_lead_days = {name: deciding[name] for name in list(deciding)[:-1]}
    assert _are_alike(from_before_lead_days, deciding)
    assert not _are_alike(deciding | {"lead_days": 30}, deciding)


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"contacts": "list.csv"}, "missing-argument"),
        (
            {"contacts": "list.csv", "outcomes": "later.csv", "ledger": "a.db"},
            "conflicting-options",
        ),
        ({"control_in": "control.csv", "ledger": "a.db"}, "conflicting-options"),
        ({"contacts": "list.csv", "outcomes": "later.csv", "campaign": 1}, "needs-ledger"),
    ],
)
def test_an_audit_takes_a_list_or_a_ledger(given, code):
    with refused(code):
        AuditSettings(**given)


def test_beside_a_ledger_a_lone_argument_is_the_outcomes():
    settings = AuditSettings("later.csv", ledger="campaigns.db")
    assert (settings.contacts, settings.outcomes) == (None, "later.csv")
