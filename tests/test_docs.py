"""Every example on a page of the manual runs, in a folder that holds the files it names.

The worked examples are scripts, which the build of the site runs.
"""

import doctest
import re
import shlex

import polars as pl
import pytest

import everything
from eprofits import simulate_customers
from eprofits.datasets._simulated_business import World, simulate_business
from shared import ROOT

PAGES = sorted(
    page
    for pattern in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/*.md", "docs/[!_]*/*.md")
    for page in ROOT.glob(pattern)
)
QUICK = (("--folds", 2), ("--jobs", 1))
BLOCK = re.compile(r"^```(python|pycon|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def small_business():
    return simulate_business(700, World(months=12, predating=0.6))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples(page, command, customers, scored, small_business, two_folds, tmp_path):
    customers[:600].write_csv("customers.csv")
    scored.rename({"good": "new_model", "noisy": "old_model"}).write_csv("scored.csv")
    later = simulate_customers(1000, seed=2)
    later.drop("churned", "cancel_reason").write_csv("active.csv")
    later.select("customer_id", "churned").write_csv("outcomes.csv")
    arms = pl.Series(["none", "discount", "call"] * 100)
    later[:300].drop("cancel_reason", "city").with_columns(offer=arms).write_csv("experiment.csv")
    for name in ("subscriptions", "snapshots", "logins", "tickets"):
        getattr(small_business, name).write_csv(f"{name}.csv")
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
                words = shlex.split(line, comments=True)
                quick = [e for e in QUICK if words[0] == "compare" and e[0] not in words]
                status, _, err = command(*words, *(word for each in quick for word in each))
                assert status == 0, err


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_one_command_reruns_benchmarks_that_exist():
    scripts = {words[0] for words in everything.commands()}
    assert len(scripts) > 15
    assert [each for each in scripts if not (everything.ROOT / each).is_file()] == []
