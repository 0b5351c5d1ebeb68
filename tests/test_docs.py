"""Every example on a page of the manual runs, in a folder that holds the files it names.

The worked examples are scripts, which the build of the site runs.
"""

import ast
import doctest
import json
import re
import shlex
import shutil
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
import typer

import everything
from eprofits import simulate_customers
from eprofits.cli._commands import app
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.datasets._stripe_export import crm_accounts, stripe_subscriptions
from shared import ROOT

PAGES = sorted(
    page
    for pattern in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/*.md", "docs/[!_]*/*.md")
    for page in ROOT.glob(pattern)
)
QUICK_TRAINING = {"--folds": 2, "--jobs": 1}
BLOCK = re.compile(r"^```(python|pycon|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
FLAGS = {
    name: {flag for option in command.params for flag in [*option.opts, *option.secondary_opts]}
    for name, command in typer.main.get_command(app).commands.items()
}
# What a formatting mistake leaves in the output.
DEBRIS = re.compile(r"\b(nan|inf|None)\b|`\w+=`|[{}]")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def files_of_the_manual(customers, scored, tmp_path_factory):
    later = simulate_customers(1000, seed=2)
    arms = pl.Series(["none", "discount", "call"] * 100)
    experiment = later[:300].drop("cancel_reason", "city").with_columns(offer=arms)
    kept_by_discount = pl.when(offer="discount").then(pl.lit("No")).otherwise("churned")
    business = simulate_business(700, World(months=12, predating=0.6))
    tables = {
        "customers": customers[:600],
        "scored": scored.rename({"good": "new_model", "noisy": "old_model"}),
        "active": later.drop("churned", "cancel_reason"),
        "outcomes": later.select("customer_id", "churned"),
        "later_export": business.active.to_frame().with_columns(cancelled_at=business.leaves_on),
        "experiment": experiment.with_columns(churned=kept_by_discount),
        "subscriptions": business.subscriptions,
        "snapshots": business.snapshots,
        "logins": business.logins,
        "tickets": business.tickets,
        "stripe-subscriptions": stripe_subscriptions(business),
        "accounts": crm_accounts(business),
    }
    folder = tmp_path_factory.mktemp("manual")
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return folder


def check_command(command, words):
    """It succeeds, says something readable, and writes what it was asked to."""
    name = words[0]
    if name in ("compare", "demo", "init"):
        for flag, setting in QUICK_TRAINING.items():
            if flag not in words:
                words = [*words, flag, setting]
    status, out, err = command(*words)
    assert status == 0, err

    verdict = json.loads(out)["verdict"] if "--json" in words else out
    assert len(verdict.split()) > 5
    assert "Contact nobody." not in verdict
    assert not DEBRIS.search(verdict + err), DEBRIS.search(verdict + err)
    assert set(FLAG.findall(verdict + err)) <= FLAGS[name]

    for flag, place in pairwise(words):
        if flag in ("--out", "--control-out"):
            assert place in out + err
            written = Path(place.partition("#")[0])
            if written.is_dir():
                written /= "eprofits.toml" if name == "init" else "report.html"
            assert written.stat().st_size > 0


def keep_whoever_was_contacted():
    """A campaign as small as the manual's teaches something only if its offers work very well."""
    contacted = pl.col("customer_id").is_in(pl.read_csv("contacts.csv")["customer_id"].implode())
    churned = pl.when(contacted).then(pl.lit("No")).otherwise("churned")
    pl.read_csv("outcomes.csv").with_columns(churned=churned).write_csv("outcomes.csv")


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples(page, command, files_of_the_manual, two_folds, tmp_path):
    shutil.copytree(files_of_the_manual, tmp_path, dirs_exist_ok=True)
    names = {"__name__": "manual"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
            names = example.globs
        elif language == "toml":
            (tmp_path / "settings.toml").write_text(code)
        else:
            for line in re.findall(r"^eprofits (.*)", code.replace("\\\n", ""), re.MULTILINE):
                if line.startswith("learn contacts.csv"):
                    keep_whoever_was_contacted()
                check_command(command, shlex.split(line, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_flags_that_pages_name_exist():
    known = {"--help", "--version"}.union(*FLAGS.values())
    unknown = set()
    # These two also speak of scripts' flags, and of flags in general.
    for page in set(PAGES) - {ROOT / "docs" / "benchmarks.md", ROOT / "docs" / "architecture.md"}:
        text = page.read_text(encoding="utf-8")
        # Code that starts with another word is a command of another program.
        for code in re.findall(rf"`((?:--|(?:eprofits|{'|'.join(FLAGS)}) )[^`]*)`", text):
            unknown |= {f"{name_of(page)}: {flag}" for flag in set(FLAG.findall(code)) - known}
    assert unknown == set()


def test_the_benchmarks_of_the_manual_have_the_flags_that_it_gives_them():
    commands = everything.commands()
    assert len(commands) > 15
    for script, *words in commands:
        source = (ROOT / script).read_text(encoding="utf-8")
        for flag in FLAG.findall(" ".join(words)):
            assert re.search(f'"(--)?{flag.removeprefix("--")}"', source), (script, flag)


def test_each_benchmark_of_the_manual_has_a_small_size():
    for words in everything.commands():
        source = (ROOT / words[0]).read_text(encoding="utf-8")
        for flag in FLAG.findall(" ".join(everything.quick_arguments(words))):
            assert re.search(f'"(--)?{flag.removeprefix("--")}"', source), (words[0], flag)
    with pytest.raises(SystemExit, match="has no small size"):
        everything.quick_arguments(["benchmarks/unheard_of.py"])


def is_importable(module, name):
    try:
        return hasattr(import_module(module), name) or find_spec(f"{module}.{name}") is not None
    except ModuleNotFoundError:
        return False


def test_what_the_benchmarks_import_from_the_package_exists():
    """They take hours to run and need peers, so nothing else would notice a renamed function."""
    gone = []
    for script in sorted((ROOT / "benchmarks").glob("*.py")):
        for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("eprofits"):
                for imported in node.names:
                    if not is_importable(node.module, imported.name):
                        gone.append(f"{script.name}: {node.module}.{imported.name}")
    assert gone == []
