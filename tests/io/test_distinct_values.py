"""Columns that share their queries are read as each would be alone."""

import polars as pl

from eprofits.io._reading_warnings import Places
from eprofits.io._type_inference import NumberFormat, infer_types


def test_columns_read_together_keep_their_own_units():
    cells = {
        "rand": ["R52.64", "R1,200.00", None],
        "diagnosis": ["R52.64", "K21.90", "R52.64"],
        "empty": [None] * 3,
        "share": ["12%", "n/a", "0"],
        "code": ["007", "12", "0"],
        "count": ["12", "0", "n/a"],
    }
    frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))

    def read(frame):
        warnings = []
        typed = infer_types(frame, Places("row"), NumberFormat(None, True), warnings)
        return typed.to_dict(as_series=False), warnings

    together, warnings = read(frame)
    numbers = {"rand": [52.64, 1200, None], "share": [0.12, None, 0], "count": [12, 0, None]}
    assert together == cells | numbers
    warnings_alone = []
    for name in cells:
        alone, column_warnings = read(frame.select(name))
        assert alone == {name: together[name]}
        warnings_alone += column_warnings
    assert sorted(map(str, warnings)) == sorted(map(str, warnings_alone))
