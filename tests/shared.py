"""The public tables and reference values, which are kept beside the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"../shared/{name} is not there, and CI must not skip the tests on it")
        pytest.skip(f"../shared/{name} is not there", allow_module_level=True)
    return path
