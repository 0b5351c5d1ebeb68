"""Small batches for a whole command, which has no option for their size."""

from eprofits.io import _source
from eprofits.io._reader import BatchSizes


def use_batch_sizes(monkeypatch, **sizes):
    monkeypatch.setattr(_source, "DEFAULT_SIZES", BatchSizes(**sizes))
