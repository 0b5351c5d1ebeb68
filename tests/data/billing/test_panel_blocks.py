"""The rows that models learn from do not depend on how many are counted at once."""

import polars as pl
import pytest
from billing_exports import LAYOUTS
from polars.testing import assert_frame_equal
from subscribers import AS_OF, RATES, simulate

from eprofits import check
from eprofits.data.history import _panel
from eprofits.data.history._columns import DURATION, LABEL
from eprofits.data.infer import _history


@pytest.mark.parametrize("name", ["Stripe", "snapshots"])
def test_small_blocks_give_the_same_rows(name, monkeypatch):
    layout = LAYOUTS[name]
    export, _ = layout.tables(simulate(3, customers=400, facts=layout.facts | layout.forgets))
    panels = []

    def recording(*arguments):
        panels.append(_panel.sample_panel_rows(*arguments))
        return panels[-1]

    monkeypatch.setattr(_history, "sample_panel_rows", recording)
    check(export, exchange_rates=RATES, as_of=AS_OF)
    monkeypatch.setattr(_panel, "_BLOCK_ROWS", 3000)
    check(export, exchange_rates=RATES, as_of=AS_OF)

    whole, in_blocks = panels
    followed = in_blocks.followed.read()
    assert_frame_equal(in_blocks.labelled, whole.labelled, check_exact=True)
    assert_frame_equal(in_blocks.today, whole.today, check_exact=True)
    assert_frame_equal(followed, whole.followed.read(), check_exact=True)
    # Unlike the followed rows, the labelled ones have never been compressed.
    uncompressed = whole.labelled.filter(pl.col(DURATION) > 0).drop(DURATION)
    assert_frame_equal(followed.drop_nulls(LABEL).drop(DURATION), uncompressed, check_exact=True)
