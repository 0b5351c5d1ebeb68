"""Random draws that follow from a customer's id and a seed, and not from their row.

Polars' hash and NumPy's generators may change from one version to the next, and a plan that is
made again must give the same list. So this has a mixer of its own: that of SplitMix64 (Steele, Lea
and Flood, 2014).
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]

_AT_ONCE = 2**15  # ids, whose working arrays fit the cache
_WORD = 8  # bytes
_FIRST_BYTES = np.array([256**count - 1 for count in range(_WORD + 1)], np.uint64)  # as masks
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def hash_ids(batches: Iterable[pl.Series]) -> Hashes:
    """An id is hashed as text, so that 7 from a database is the same as "7" from a CSV file."""
    parts = [np.empty(0, np.uint64)]
    for ids in batches:
        for start in range(0, len(ids), _AT_ONCE):
            parts.append(_hash_texts(ids.slice(start, _AT_ONCE).cast(pl.String).fill_null("")))
    return np.concatenate(parts)


def reseed(hashes: Hashes, seed: int) -> Hashes:
    """New hashes, which are as good as independent of these and of those of any other seed."""
    return _mix(hashes + np.uint64((seed + 1) * _GOLDEN_RATIO % 2**64))


def _hash_texts(texts: pl.Series) -> Hashes:
    """Start from each text's length, and mix in its UTF-8 bytes, eight at a time."""
    lengths = texts.str.len_bytes().to_numpy().astype(np.intp)
    starts = lengths.cumsum() - lengths
    joined = texts.str.join("").item().encode() + bytes(_WORD)
    word_at = np.ndarray(len(joined) - _WORD + 1, "<u8", buffer=joined, strides=(1,))
    hashes = _mix(lengths.astype(np.uint64))
    for offset in range(0, lengths.max(), _WORD):
        rows = np.flatnonzero(lengths > offset)
        mask = _FIRST_BYTES[np.minimum(lengths[rows] - offset, _WORD)]
        hashes[rows] = _mix(hashes[rows] ^ (word_at[starts[rows] + offset] & mask))
    return hashes


def _mix(numbers: Hashes) -> Hashes:
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(31))
