"""Everyone whom a plan assigned, for tests that need its control group too."""

from pathlib import Path

import polars as pl


def assigned(chosen):
    return pl.concat([chosen.contacts, chosen.control_group])


def read_assigned(list_file, **options):
    """The same from a CSV list, and from the control group's file beside it if there is one."""
    list_file = Path(list_file)
    files = [list_file, list_file.with_name(f"{list_file.stem}-control.csv")]
    parts = [pl.read_csv(file, **options) for file in files if file.exists()]
    return pl.concat([part for part in parts if len(part)] or parts, how="vertical_relaxed")
