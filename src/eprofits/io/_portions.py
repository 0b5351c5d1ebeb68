"""TEMPORARY."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from eprofits.io._source import RawTable, Source


@dataclass(frozen=True)
class Portions:
    source: Source

    @classmethod
    def of(cls, given: Any, **options: Any) -> Self | None:
        source = Source(given, **options)
        return None if source.lazy_frame is None else cls(source)

    @property
    def header(self) -> list[str]:
        return self.source.header

    def read(
        self, columns: Sequence[str], typed: Iterable[str]
    ) -> tuple[Iterator[RawTable], int | None]:
        names = list(typed)
        return self.source.batches(columns, names), self.source.count_batches(columns, names)
