"""The public tables and reference values, which are kept beside the checkout."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not there", allow_module_level=True)
    return path
