"""Each scenario still gives what was recorded. See tests/recorded/scenarios.py."""

import pytest

from recorded.recorder import EXPECTED, differences, parsed, play
from recorded.scenarios import SCENARIOS

SHOWN_PER_FILE = 4


@pytest.mark.parametrize("name", SCENARIOS)
def test_replay(name, tmp_path):
    files = play(SCENARIOS[name], tmp_path)
    assert sorted(files) == sorted(path.name for path in (EXPECTED / name).iterdir())
    report = []
    for file, text in files.items():
        then = parsed(file, (EXPECTED / name / file).read_text(encoding="utf-8"))
        changes = list(differences(f"{name}/{file}: ", then, parsed(file, text)))
        report += changes[:SHOWN_PER_FILE]
        if len(changes) > SHOWN_PER_FILE:
            report.append(f"... and {len(changes) - SHOWN_PER_FILE} more in {name}/{file}")
    if report:
        pytest.fail("\n".join(report), pytrace=False)
