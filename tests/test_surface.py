"""What programs may rely on. surface.txt may grow, but nothing in it may change."""

from pathlib import Path

import typer

import eprofits
from eprofits.cli._commands import app
from reference import MODULES, members, page, public, signature
from shared import ROOT

PINNED = Path(__file__).with_name("surface.txt")
BY_NAME = {"excluded", "parameters", "lead_over_models", "lead_over_baselines"}  # the user's names


def names():
    for module in MODULES:
        for name, value in public(module).items():
            own = [f"{member}{signature(each)}" for member, each in members(value).items()]
            yield f"{module}.{name}{signature(value)}"
            yield from (f"{module}.{name}.{each}" for each in own)


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        for each in command.params:
            yield from (f"eprofits {name} {flag}" for flag in [*each.opts, *each.secondary_opts])


def keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from keys(each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            key = "*" if path.rpartition(".")[2] in BY_NAME else key
            yield f"{path}.{key}"
            yield from keys(each, f"{path}.{key}")


def results(scored):
    several = {"models": "logit,lgbm,cslogit", "tune_on": "auc,f1", "repeats": 2}
    study = eprofits.compare(scored[:600], **several, keep="good", folds=2, jobs=1)
    chosen = eprofits.plan(study, scored.drop("churned"), control=0.3)
    found = {
        "check": eprofits.check(scored),
        "compare": study,
        "evaluate": eprofits.evaluate(scored.lazy(), score=["good", "noisy"]),
        "plan": chosen,
        "audit": eprofits.audit(chosen, scored),
    }
    for name, result in found.items():
        yield from keys(result.to_dict(), f"json {name}")
    yield from (f"list {name}" for name in chosen.contacts.columns[1:])


def test_names_flags_and_keys_are_as_pinned(scored, tmp_path):
    found = {*names(), *flags(), *results(scored)}
    (today := tmp_path / PINNED.name).write_text("".join(f"{each}\n" for each in sorted(found)))
    pinned = set(PINNED.read_text().splitlines())
    assert pinned - found == set(), "Programs rely on these."
    assert found - pinned == set(), f"If these are meant to be public, pin them: see {today}."


def test_the_reference_follows_the_docstrings():
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == page()
