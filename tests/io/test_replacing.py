"""Files are put in place all together, whatever happens on the way."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import write_files
from eprofits.io._writers import text_writer
from messages import refused

OLD = {"a": "old a", "b": "old b", "stale": "old"}
NEW = {"a": "new a", "extra": "new", "b": "new b"}


def held(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(folder):
    writers = {folder / name: text_writer(content) for name, content in NEW.items()}
    write_files(writers, lambda: [folder / "stale"])


@pytest.fixture
def folder(tmp_path):
    for name, content in OLD.items():
        (tmp_path / name).write_text(content)
    return tmp_path


def fail(monkeypatch, moves, error):
    calls = iter(range(100))

    def move(source, target, replace=os.replace):
        if next(calls) in moves:
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", move)


def test_only_the_new_files_remain(folder):
    write(folder)
    assert held(folder) == NEW


@pytest.mark.parametrize("move", range(6))
@pytest.mark.parametrize(
    ("error", "seen"), [(PermissionError, InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_any_failed_move_is_undone(folder, monkeypatch, move, error, seen):
    fail(monkeypatch, [move], error)
    with pytest.raises(seen):
        write(folder)
    assert held(folder) == OLD


def test_old_files_that_cannot_go_back_are_kept_and_named(folder, monkeypatch):
    fail(monkeypatch, range(3, 100), PermissionError)
    with refused("old-files-stranded") as refusal:
        write(folder)
    (kept,) = folder.glob("*/old")
    assert held(kept) == OLD
    assert repr(str(kept)) in str(refusal.value)


def test_files_are_not_made_in_a_private_folder(folder, monkeypatch):
    """On Windows, mode 0o700 gives a folder an owner-only list of rights, which its files keep."""
    modes = []

    def make(path, mode=0o777, mkdir=os.mkdir):
        mkdir(path, mode)
        modes.append(mode)

    monkeypatch.setattr(os, "mkdir", make)
    write(folder)
    assert set(modes) == {0o777}


def test_writers_take_turns(folder):
    def add_one(_):
        count = folder / "count"
        write_files({count: lambda path: path.write_text(count.read_text() + "x")}, list)

    (folder / "count").touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert held(folder) == OLD | {"count": "x" * 40}


def run(program, folder):
    start = "import os, sys\nfrom pathlib import Path\nfolder = Path(sys.argv[1])\n"
    start += "from eprofits.io._atomic_write import write_files\n"
    command = [sys.executable, "-c", start + program, folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_next_writer_clears_away_what_a_killed_one_left(folder):
    run(
        "write_files({folder / 'a': Path.touch, folder / 'b': lambda _: os._exit(9)}, list)", folder
    )
    assert held(folder).items() > OLD.items()
    assert not list(folder.glob(".*"))
    write(folder)
    assert held(folder) == NEW


FULL = """
import functools, resource, polars as pl
from eprofits.io._writers import table_writer
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
for name, rows in ("a.csv", 900), ("a.parquet", 900), ("a.xlsx", 900), ("a.xlsx", 1):
    write = functools.partial(table_writer(Path(name)), pl.select(id=pl.int_range(rows).hash()))
    try:
        write_files({folder / name: write}, list)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a cap on a file's size is the full disk")
def test_a_full_disk_is_a_message_in_every_format(folder):
    done = run(FULL, folder)
    assert (done.stderr, done.stdout.count("File too large")) == ("", 4)
    assert held(folder) == OLD
