"""Progress in a log."""

from types import SimpleNamespace

from eprofits import _console


def lines(capsys, monkeypatch, items, total, seconds):
    clock = iter(range(0, 10**6, seconds))
    monkeypatch.setattr(_console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    assert [*_console.track(range(items), total, "Work")] == [*range(items)]
    return capsys.readouterr().err.splitlines()


def test_a_log_is_told_the_time_left(capsys, monkeypatch):
    assert lines(capsys, monkeypatch, 4, 4, 60) == [
        "Work: 1 of 4",
        "Work: 2 of 4, about 2 minutes left",
        "Work: 3 of 4, about 60 seconds left",
        "Work: 4 of 4",
    ]


def test_quick_work_gets_few_lines(capsys, monkeypatch):
    assert lines(capsys, monkeypatch, 4, 4, 1) == ["Work: 1 of 4", "Work: 4 of 4"]


def test_work_of_unknown_length_is_counted(capsys, monkeypatch):
    assert lines(capsys, monkeypatch, 4, None, 15) == ["Work: 3 so far"]
