"""The levels of text that a model has learnt, in a later table."""

import numpy as np
import polars as pl
import pytest

from eprofits.models._encoding import MISSING, UNSEEN, Features


@pytest.mark.parametrize(
    ("learnt", "later", "codes"),
    [
        (["No", "Yes"], ["True", "False"], [1, 0]),
        (["False", "True"], ["t", "f"], [1, 0]),
        (["False", "True"], [0, 1], [0, 1]),
        (["F", "M"], ["No", "M"], [UNSEEN, 1]),
        (["0", "1", "many"], ["Yes", "1"], [UNSEEN, 1]),
    ],
)
def test_true_and_false_are_known_in_any_words(learnt, later, codes):
    features = Features.from_frame(pl.DataFrame({"auto": learnt}))
    assert features.codes(pl.DataFrame({"auto": later}), "auto")[0].tolist() == codes


def test_columns_give_some_rows_of_the_matrix_without_copying_the_table():
    frame = pl.DataFrame(
        {
            "seats": pl.Series([3, -128, 7], dtype=pl.Int8),
            "usage": [1.5, None, 0.25],
            "plan": ["b", "a", None],
        }
    )
    columns = Features.from_frame(frame).columns(frame)
    matrix = columns.matrix(np.array([2, 1]))
    np.testing.assert_array_equal(matrix, [[7, 0.25, MISSING], [-128, np.nan, 0]])
    assert np.shares_memory(columns.arrays[0], frame["seats"].to_numpy())
