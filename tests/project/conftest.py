import contextlib
import shutil

import pytest
from projects import HOW, JULY, refresh

import eprofits


@pytest.fixture(scope="session")
def first_month(tmp_path_factory):
    """A folder with an export and a project, and the result of that project's first update."""
    folder = tmp_path_factory.mktemp("first-month")
    with contextlib.chdir(folder):
        refresh(JULY)
        eprofits.init("subscriptions.csv", out="retention", as_of=JULY, **HOW)
        return folder, eprofits.update("retention", as_of=JULY)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def july(first_month, empty, tmp_path):
    """Work in a copy of that folder, and give the first update's JSON."""
    folder, first = first_month
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return first.to_dict()
