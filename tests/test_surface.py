"""What programs may rely on. surface.txt may grow, but nothing in it may change."""

import tomllib
from pathlib import Path

import typer

import eprofits
from eprofits.cli._commands import app
from eprofits.datasets._simulated_business import World, simulate_business
from public import MODULES, members, parameters, public

PINNED = Path(__file__).with_name("surface.txt")
BY_NAME = {
    "profit_by_model",
    "excluded",
    "parameters",
    "settings",
    "lead_over_models",
    "lead_over_baselines",
}  # the user's names


def pins(name, value):
    """A line for the name and one for each parameter, with its position if it can be passed so."""
    yield name
    position = 0
    for each in parameters(value) or ():
        position += each.kind <= each.POSITIONAL_OR_KEYWORD
        place = f"{position}: " * (each.kind <= each.POSITIONAL_OR_KEYWORD)
        yield f"{name}({place}{each})".replace("Ellipsis", "...")


def names():
    for module in MODULES:
        for name, value in public(module).items():
            yield from pins(f"{module}.{name}", value)
            for member, each in members(value).items():
                yield from pins(f"{module}.{name}.{member}", each)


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


def results(scored, folder):
    several = {"models": "logit,lgbm,cslogit", "tune_on": "auc,f1", "repeats": 2}
    study = eprofits.compare(scored[:600], **several, keep="good", folds=2, jobs=1)
    chosen = eprofits.plan(study, scored.drop("churned"), control=0.3)
    history = simulate_business(500, World(months=9, predating=0.6)).snapshots
    backtest = eprofits.compare(history, models="logit", folds=2, jobs=1).to_dict()["backtest"]
    yield from keys(backtest, "json compare.backtest")
    now = {"ledger": folder / "campaigns.db", "horizon": 3, "control": 0.3}
    for day in ("2025-01-31", "2025-06-30"):
        recorded = eprofits.plan(study, scored.drop("churned"), as_of=day, **now)
        pooled = eprofits.audit(scored, ledger=now["ledger"], as_of="2025-06-30")
    yield from keys(recorded.to_dict(), "json plan")
    yield from keys(pooled.to_dict(), "json audit")
    found = {
        "campaigns": eprofits.campaigns(now["ledger"]),
        "monitor": eprofits.monitor(study, scored.with_columns(scored["churned"].shuffle(0))),
        "check": eprofits.check(scored),
        "compare": study,
        "evaluate": eprofits.evaluate(scored.lazy(), score=["good", "noisy"]),
        "plan": chosen,
        "audit": eprofits.audit(chosen, scored),
        "learn": eprofits.learn(chosen, scored),
        "prepare": eprofits.prepare(history),
    }
    for name, result in found.items():
        yield from keys(result.to_dict(), f"json {name}")
    yield from (f"list {name}" for name in chosen.contacts.columns[1:])


def test_names_flags_and_keys_are_as_pinned(scored, two_folds, tmp_path):
    found = {*names(), *flags(), *results(scored, tmp_path)}
    (today := tmp_path / PINNED.name).write_text("".join(f"{each}\n" for each in sorted(found)))
    pinned = set(PINNED.read_text().splitlines())
    # A call that passes an argument still works once that argument has a default.
    required = {each.partition("=")[0] + ")" for each in found if "=" in each}
    assert pinned - found - required == set(), "Programs rely on these."
    assert found - pinned == set(), f"If these are meant to be public, pin them: see {today}."


def test_a_new_keyword_only_adds_a_line():
    before = {*pins("f", lambda a, b=1, *, c=2: None)}
    assert {*pins("f", lambda a, b=1, *, new=3, c=2: None)} == before | {"f(new=3)"}
    for broken in (lambda b=1, a=0, *, c=2: None, lambda a, *, b=1, c=2: None, lambda a, b=1: None):
        assert not before <= {*pins("f", broken)}


def test_the_version_is_that_of_the_distribution():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert eprofits.__version__ == project["project"]["version"]
