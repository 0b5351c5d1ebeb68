"""Changing a stored run, as if another version had written it."""

import json

from eprofits.run._folder import _checksum


def renew_checksums(run):
    path = run / "checksums.json"
    stored = json.loads(path.read_text())
    stored["sha256"] = {name: _checksum(run / name) for name in stored["sha256"]}
    path.write_text(json.dumps(stored))


def edit_settings(run, edit):
    """``edit`` changes the content of settings.json in place."""
    path = run / "settings.json"
    settings = json.loads(path.read_text())
    edit(settings)
    path.write_text(json.dumps(settings))
    renew_checksums(run)
