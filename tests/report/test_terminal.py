"""A long table is laid out without rich, and must look the same."""

import io
from functools import partial

import pytest
from rich.console import Console

from eprofits.report import _terminal
from eprofits.report._tables import TextTable


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("width", [30, 39, 40, 41, 80])
def test_a_long_table_looks_like_a_short_one(monkeypatch, encoding, width):
    rows = [["顧客", "id, feature", "1,200"], ["[red]a\x1b and more", "", "7"]]
    table = TextTable(title="Columns", header=["Column", "Use", "Values"], rows=rows)

    def shown(many_rows):
        file = io.TextIOWrapper(io.BytesIO(), encoding, errors="replace")
        console = partial(Console, file=file, width=width, force_terminal=True, color_system=None)
        monkeypatch.setattr(_terminal, "Console", console)
        _terminal.show_table(table, many_rows)
        return file.buffer.getvalue()

    assert shown(0) == shown(100) != b""
