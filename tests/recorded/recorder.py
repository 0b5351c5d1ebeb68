"""Run the steps of a scenario, and keep what they give in a form that can be compared."""

import contextlib
import csv
import io
import json
import os
import re
import shlex
import shutil
import sqlite3
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

import polars as pl

from eprofits.cli import main

INPUTS = Path(__file__).parent / "inputs"
DIGITS = 8  # the rest change with the order of a sum
# Whether these lines appear, and what they say, depends on the speed of the machine.
PROGRESS = re.compile(r".*: [\d,]+ (of [\d,]+(, about .* left)?|so far)|.* s fitting, .*")
PLAIN_TERMINAL = {"COLUMNS": "100", "TTY_COMPATIBLE": "0", "FORCE_COLOR": "", "NO_COLOR": "1"}


class Recorder:
    """Holds the text of each recording under its file name. It works in the current folder."""

    def __init__(self):
        self.files = {}

    def run(self, step, line, *, status=0, table=None, page=None, as_json=True):
        """Run a command. ``table`` and ``page`` name what it writes that is to be recorded too."""
        arguments = shlex.split(line)
        if as_json:
            arguments.append("--json")
        code, output, errors = run_command(arguments)
        assert code == status, f"{step}: eprofits {line} gave status {code}\n{errors}"
        messages = [text for text in errors.splitlines() if not PROGRESS.fullmatch(text)]
        if as_json and output:
            result = json.loads(output)
        else:
            result = [text.rstrip() for text in output.splitlines()]
        self.value(step, {"command": line, "status": code, "stderr": messages, "stdout": result})
        if table:
            self.table(step, read_table(table))
        if page:
            self.page(step, Path(page).read_text(encoding="utf-8"))

    def refuse(self, step, line):
        self.run(step, line, status=2)

    def value(self, step, content):
        text = json.dumps(rounded(content), indent=1, ensure_ascii=False)
        self.keep(f"{step}.json", text + "\n")

    def table(self, step, frame):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(frame.columns)
        writer.writerows(rounded(frame.rows()))
        self.keep(f"{step}.csv", text.getvalue())

    def page(self, step, html):
        reader = VisibleText()
        reader.feed(html)
        self.keep(f"{step}.txt", reader.text())

    def keep(self, name, text):
        assert name not in self.files, f"Two steps record {name}"
        self.files[name] = text.replace(str(Path.cwd()), "<folder>")


class VisibleText(HTMLParser):
    """The words of a page, with a line for each block. A figure gives its alternative text."""

    HIDDEN = frozenset({"style", "script", "svg"})
    INLINE = frozenset({"a", "abbr", "b", "code", "em", "i", "small", "span", "strong"})

    def __init__(self):
        super().__init__()
        self.parts = []
        self.hidden = 0

    def handle_starttag(self, tag, attrs):
        if tag in self.HIDDEN:
            self.hidden += 1
        elif tag in ("td", "th"):
            self.parts.append(" | ")
        elif tag == "img":
            self.parts.append(f"\n[{dict(attrs).get('alt')}]\n")
        elif tag not in self.INLINE:
            self.parts.append("\n")

    def handle_endtag(self, tag):
        if tag in self.HIDDEN:
            self.hidden -= 1

    def handle_data(self, data):
        if not self.hidden:
            self.parts.append(data.replace("\n", " "))

    def text(self):
        lines = [" ".join(line.split()) for line in "".join(self.parts).splitlines()]
        return "".join(f"{line}\n" for line in lines if line)


def run_command(arguments):
    output = io.StringIO()
    errors = io.StringIO()
    status = 0
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            main(arguments)
        except SystemExit as stop:
            status = stop.code
    return status, output.getvalue(), errors.getvalue()


def read_table(place):
    """Read a file, or a SQLite table that is named as in ``--out``."""
    if "#" in place:
        database, name = place.split("#")
        with contextlib.closing(sqlite3.connect(database)) as connection:
            return pl.read_database(f"SELECT * FROM {name}", connection, infer_schema_length=None)
    if place.endswith(".parquet"):
        return pl.read_parquet(place)
    if place.endswith(".xlsx"):
        return pl.read_excel(place)
    return pl.read_csv(place, infer_schema_length=None)


def rounded(content):
    if isinstance(content, dict):
        return {key: rounded(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [rounded(value) for value in content]
    if isinstance(content, float):
        return float(f"{content:.{DIGITS}g}")
    return content


def play(scenario, folder):
    """Run a scenario in an empty folder, and give the text of each recording by file name."""
    shutil.copytree(INPUTS, folder, dirs_exist_ok=True)
    recorder = Recorder()
    with contextlib.chdir(folder), mock.patch.dict(os.environ, PLAIN_TERMINAL):
        scenario(recorder)
    return recorder.files
