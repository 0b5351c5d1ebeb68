"""A command imports only what its job needs, as that is most of its time on a usual export."""

import json
import subprocess
import sys

from projects import refresh

SHOW_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from eprofits.cli import main
main(sys.argv[1:])
"""


def test_the_audit_of_a_ledger_needs_no_model(july):
    refresh("2025-11-15")
    line = "audit subscriptions.csv --ledger retention/campaigns.db --as-of 2025-11-15"
    printed = subprocess.run(
        [sys.executable, "-c", SHOW_MODULES, *line.split(), "--out", "audit.html", "--json"],
        capture_output=True,
        check=True,
    )
    assert len(json.loads(printed.stdout)["campaigns"]) == 1
    imported = set(printed.stderr.decode().split())
    assert "polars" in imported
    assert not imported & {"sklearn", "scipy.stats", "scipy.optimize", "pandas", "numba", "skops"}
