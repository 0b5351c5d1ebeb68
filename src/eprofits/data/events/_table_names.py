"""Which event table is which: their names, and the layouts that a run stored for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eprofits._text import fold, listing
from eprofits.data._headers import same_header
from eprofits.data.events._features import EventSchema
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import words
from eprofits.io._paths import local
from eprofits.io._source import is_path
from eprofits.io.database._sql_source import SqlSource


def named(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = [(str(name), source) for name, source in given.items()]
    else:
        pairs, frames = [], 0
        for source in given if isinstance(given, list | tuple) else [given] * (given is not None):
            file = source.file if isinstance(source, SqlSource) else source
            if isinstance(source, SqlSource) and source.table:
                name = source.table.rpartition(".")[2]  # without its schema
            elif is_path(file):
                path = local(file).absolute()
                name = (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem
            else:
                frames += 1
                name = "events" if frames == 1 else f"events {frames}"
            pairs.append((name, source))
    names = [fold(name) for name, _ in pairs]
    if twice := [name for name, _ in pairs if names.count(fold(name)) > 1]:
        raise InputError(
            f"Two tables in `events=` are named {twice[0]!r}, so the columns counted from them "
            "would have the same names. Rename one, or combine them if they hold the same kind of "
            "event."
        )
    return dict(pairs)


def needed(layout: EventSchema) -> list[str]:
    return [layout.id, layout.date, *layout.amounts, *layout.kinds]


def paired(
    names: Sequence[str], layouts: Sequence[EventSchema], header: Callable[[str], list[str]]
) -> dict[str, EventSchema]:
    """Each table's layout, in the layouts' order."""
    left, free, found = list(names), list(layouts), dict[str, str]()

    def has_columns(name: str, layout: EventSchema) -> bool:
        return all(same_header(column, header(name)) for column in needed(layout))

    tests: list[Callable[[str, EventSchema], bool]] = [
        lambda name, layout: fold(name) == fold(layout.name),
        lambda name, layout: _undated(name) == _undated(layout.name),
        has_columns,
        lambda name, layout: len(left) == len(free) == 1,  # reading it names what it lacks
    ]
    for test in tests:
        while pair := _only([(name, each) for name in left for each in free if test(name, each)]):
            found[pair[1].name] = pair[0]
            left.remove(pair[0])
            free.remove(pair[1])
    wanted = listing(each.name for each in free)
    if left and free:
        raise InputError(
            f"Cannot tell which of {listing(left)} in `events=` stands for which of the run's "
            f"{wanted}. Give one table for each, under the same name."
        )
    if free:
        raise InputError(f"The run learnt from the events {wanted}. Give them with `events=`.")
    if left:
        raise InputError(f"The run did not learn from {listing(left)}. Leave it out of `events=`.")
    return {found[each.name]: each for each in layouts}


def _undated(name: str) -> list[str]:
    return [word for word in words(name).split() if not word.isdigit()]


def _only(pairs: list[tuple[str, EventSchema]]) -> tuple[str, EventSchema] | None:
    """A pair that is the only one for its table or for its layout, and has no such rival."""
    tables, layouts = [name for name, _ in pairs], [each for _, each in pairs]
    forced = [(n, each) for n, each in pairs if 1 in (tables.count(n), layouts.count(each))]
    alone = (a for a in forced if sum(a[0] == b[0] or a[1] is b[1] for b in forced) == 1)
    return next(alone, None)
