"""One definition gives an option its keyword, flag, help, check, setting and stored value."""

import dataclasses
import inspect

import pytest
import typer
from typer.testing import CliRunner

from eprofits import InputError
from eprofits.api._command import command
from eprofits.cli._options import flags
from eprofits.settings._checks import whole
from eprofits.settings._option import Settings, option


class Example(Settings):
    grace_days: int = option("Dates", 7, "DAYS", "The gap that is no churn.", whole(0))


@command(Example)
def example(settings):
    """Return the settings."""
    return settings


def test_it_becomes_a_checked_and_documented_keyword():
    assert str(inspect.signature(example)) == "(*, grace_days: int = 7)"
    assert "grace_days\n    The gap that is no churn." in example.__doc__
    assert example(grace_days=3).stored() == {"grace_days": 3}
    with pytest.raises(InputError, match="`grace_days=` must be a whole number"):
        example(grace_days=-1)
    with pytest.raises(TypeError, match=r"example\(\) got an unexpected keyword argument 'grace'"):
        example(grace=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        example().grace_days = 1


def test_it_becomes_a_flag_and_a_line_of_the_settings_file(tmp_path):
    app, seen = typer.Typer(), []
    app.callback()(lambda: None)
    app.command("run")(flags(Example)(lambda **given: seen.append(given["grace_days"])))
    (file := tmp_path / "settings.toml").write_text("grace_days = 5")
    for arguments in (["--grace-days", "3"], ["--config", str(file)]):
        assert CliRunner().invoke(app, ["run", *arguments]).exit_code == 0
    assert seen == [3, 5]
    shown = CliRunner().invoke(app, ["run", "--help"]).output
    assert "The gap that is no churn. Default: 7." in shown
