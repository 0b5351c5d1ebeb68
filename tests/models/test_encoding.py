"""The levels of text that a model has learnt, in a later table."""

import polars as pl
import pytest

from eprofits.models._encoding import UNSEEN, Features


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
