"""Text columns as numbers."""

from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder


def one_hot() -> Any:
    """An encoder that pools rare levels, and new ones with them."""
    return OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        min_frequency=5,
        max_categories=30,
        sparse_output=False,
        dtype=np.float32,
    )
