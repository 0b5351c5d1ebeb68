"""What a terminal shows: long tables, which are laid out without rich, and the demo's verdicts."""

import io
from functools import partial

import pytest
from rich.console import Console

from eprofits import evaluate, plan
from eprofits.api._result import brief_of
from eprofits.cli._commands import _as_in_demo
from eprofits.report import _terminal
from eprofits.report._tables import TextTable
from eprofits.settings._commands import DemoSettings
from eprofits.settings._hints import _foreign_options
from eprofits.settings._option import OPTION_IN_TEXT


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


def test_the_demo_advises_only_the_options_that_it_has(scored):
    study = evaluate(scored, score="good")
    chosen = plan(study, scored, accept_rate=1, offer_rate=0.01)
    paragraphs = brief_of(study).paragraphs + brief_of(chosen).paragraphs
    advised = set(OPTION_IN_TEXT.findall(" ".join(map(str, paragraphs))))
    assert advised >= {"control", "window", "accept_rate"}
    in_demo = " ".join(map(_as_in_demo, paragraphs))
    assert set(OPTION_IN_TEXT.findall(in_demo)) == advised - _foreign_options(DemoSettings)
    assert "There is no control group" in in_demo
