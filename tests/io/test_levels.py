"""Columns that share their queries are read as each would be alone."""

import polars as pl

from eprofits.io import _distinct_values
from eprofits.io._type_inference import Places, typed


def test_columns_read_together_keep_their_own_units(monkeypatch):
    cells = {
        "rand": ["R52.64", "R1,200.00", None],
        "diagnosis": ["R52.64", "K21.90", "R52.64"],
        "empty": [None] * 3,
        "share": ["12%", "n/a", "0"],
        "code": ["007", "12", "0"],
        "count": ["12", "0", "n/a"],
    }
    frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))

    def read(batch):
        monkeypatch.setattr(_distinct_values, "_BATCH", batch)
        found = typed(frame, Places("row"), None, True, notes := [], (), ())
        return found.to_dict(as_series=False), notes

    assert (together := read(100)) == read(1)
    numbers = {"rand": [52.64, 1200, None], "share": [0.12, None, 0], "count": [12, 0, None]}
    assert together[0] == cells | numbers
