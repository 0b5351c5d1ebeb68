"""Find the key of a join: headers propose pairs of columns, and their values must bear one out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import polars as pl

from eprofits._text import counted, joined, listing, words
from eprofits.data._headers import names_a_customer
from eprofits.data._ids import LOOSEST, match_ids
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import VOID

_HARDLY_ANY = 0.1  # of the rows
_MOST_CHANGED = 0.1  # of the rows, in a shared id that only groups them, such as an owner's
_ROWS_TRIED = 10_000
_CHANCE_NUMBER = r"^\d{1,7}$"  # two tables that both count from 1 share such ids by chance

_PARTY = "customer|cust|client|account|subscriber|member|user|subscription|contract"
_KEY_HEADER = re.compile(
    rf"(?:(?P<thing>.*) )?(?:id|uuid|guid|key|code|number|no|nr|num|ref)|(?P<fused>{_PARTY})id"
)
_BARE_THING = re.compile("plan|price|product|sku|invoice")
_LABEL_HEADER = re.compile(r"(?:.* )?e ?mail(?: address)?|(?:plan|product) name")
# These codes describe a row, and name none.
_DESCRIPTIONS = re.compile(
    r"\b(?:currency|country|state|zip|post(?:al)?|area|status|reason|tax|language|failure)\b"
)
_TABLE_THINGS = re.compile(rf"{_PARTY}|crm|item|line|plan|price|product|invoice|payment|charge")
_SYNONYMS = [
    {"customer", "cust", "client", "account", "subscriber", "member", "crm"},
    {"plan", "price"},
]


class _Evidence(IntEnum):
    """Why two columns could be one key, from the surest sign to the weakest."""

    NAMES = 1  # such as 'customer' and 'customer_id', or 'plan_id' and the 'id' of plans
    VALUES = 2  # they share ids that chance would not give
    SYNONYMS = 3  # such as 'customer_id' and the 'id' of accounts
    LABELS = 4  # e-mail addresses or plans' names, which can change
    NONE = 5


@dataclass(frozen=True)
class Side:
    """One of the two tables of a join."""

    name: str
    frame: pl.DataFrame

    @cached_property
    def things(self) -> set[str]:
        """What its rows are by its name, such as "subscription" for subscription_history."""
        singulars = [word.removesuffix("s") for word in words(self.name).split()]
        known = [word for word in singulars if _TABLE_THINGS.fullmatch(word)]
        return {" ".join(singulars), *(known[-1:] or singulars)} - {""}

    @cached_property
    def key_columns(self) -> list[str]:
        return [
            column.name
            for column in self.frame
            if may_be_key(column.name) and (column.dtype == pl.String or column.dtype.is_numeric())
        ]


@dataclass(frozen=True)
class Key:
    """A column of the main table, and the one of the joined table that it is looked up in."""

    ours: pl.Series
    theirs: pl.Series

    @cached_property
    def rows(self) -> pl.Series:
        """For each row of ours, the first row of theirs with its id, or null."""
        ours = _as_ids(self.ours).alias("id")
        theirs = _as_ids(self.theirs)
        our_ids = _distinct(ours)
        first_rows = theirs.arg_unique()
        places, _ = match_ids(our_ids, theirs.gather(first_rows))
        lookup = pl.DataFrame({"id": our_ids, "row": first_rows.gather(places)})
        return ours.to_frame().join(lookup, on="id", how="left", maintain_order="left")["row"]

    @cached_property
    def repeated(self) -> pl.Series:
        """The ids of ours that several of their rows have."""
        theirs = _as_ids(self.theirs)
        is_repeated = theirs.is_duplicated() & theirs.is_not_null()
        if not is_repeated.any():
            return theirs.clear()
        used = self.rows.drop_nulls().unique().sort()
        return theirs.gather(used).filter(is_repeated.gather(used))

    @property
    def share_matched(self) -> float:
        """Of our rows that have an id."""
        return self.rows.count() / max(self.ours.count(), 1)

    def count_conflicts(self, rows: pl.Series) -> int:
        """The rows of ours whose id is not the one in these rows of theirs."""
        pairs = pl.DataFrame({"a": _as_ids(self.ours), "b": _as_ids(self.theirs).gather(rows)})
        pairs = pairs.filter(pl.col("a").cast(pl.String) != pl.col("b").cast(pl.String))
        return int((LOOSEST.keys(pairs["a"]) != LOOSEST.keys(pairs["b"])).sum())

    def __str__(self) -> str:
        """As `join_on=` takes it."""
        if self.ours.name == self.theirs.name:
            return self.ours.name
        return f"{self.ours.name}={self.theirs.name}"


def may_be_key(header: str) -> bool:
    return _thing_of(header) is not None or _is_label(header)


def find_keys(main: Side, other: Side) -> list[Key]:
    """The key to join by, and then any other shared ids, which agree with it."""
    keys_by_evidence: dict[_Evidence, list[Key]] = {}
    for key, evidence in _overlapping_keys(main, other):
        keys_by_evidence.setdefault(evidence, []).append(key)
    if not keys_by_evidence:
        raise _no_key(main, other)
    evidence = min(keys_by_evidence)
    keys = keys_by_evidence[evidence]
    if evidence is _Evidence.NONE:
        doubt = "These are small numbers, which any two tables could share by chance."
        raise _unclear_key(other, keys, doubt)

    keys.sort(key=lambda key: (len(key.repeated) > 0, -key.rows.count()))
    best, *others = keys
    if len(best.repeated):
        return [best]
    agreeing = [best]
    for key in others:
        conflicts = key.count_conflicts(best.rows)
        if not conflicts:
            agreeing.append(key)
        elif key.repeated.is_empty() or conflicts > _MOST_CHANGED * best.rows.count():
            doubt = f"The two disagree in {counted(conflicts, 'row')}."
            raise _unclear_key(other, [best, key], doubt)
    return agreeing


def require_sound(key: Key, other: Side) -> None:
    """Refuse a key that matches nothing, or that would repeat rows."""
    if not key.rows.count():
        raise InputError(
            f"No row can be joined to {other.name!r}, because {_contrast(key)}.",
            code="join-unmatched",
            hint="Check that both tables come from the same system.",
        )
    if len(key.repeated):
        raise InputError(
            f"Joining {other.name!r} would repeat rows, and so count their revenue twice. It has "
            f"rows that differ but share their {key.theirs.name!r}, for "
            f"{counted(len(key.repeated), 'value')}: {listing(key.repeated[:1000], 5)}.",
            code="join-repeats-rows",
            hint=(
                f"Keep one row for each {key.theirs.name!r} in it.",
                "If another column is the key, name it with `join_on=`.",
                "If its rows are dated events, such as tickets, pass it in `events=` instead.",
            ),
        )


def _overlapping_keys(main: Side, other: Side) -> Iterator[tuple[Key, _Evidence]]:
    """Each pair of columns that shares more than hardly any ids. A sample rules most pairs out."""
    samples = {}
    for name in main.key_columns:
        cells = main.frame[name].gather_every(max(len(main.frame) // _ROWS_TRIED, 1))
        ids = _as_ids(cells).drop_nulls()
        samples[name] = LOOSEST.keys(ids.filter(ids.is_in(_distinct(ids).implode())))
    for theirs in other.key_columns:
        their_keys = LOOSEST.keys(_distinct(_as_ids(other.frame[theirs])))
        for ours, sample in samples.items():
            present = their_keys.filter(their_keys.is_in(sample.implode()))
            shared = sample.filter(sample.is_in(present.implode()))
            if len(shared) > _HARDLY_ANY * len(sample):
                key = Key(main.frame[ours], other.frame[theirs])
                yield key, _evidence(key, shared, main, other)


def _evidence(key: Key, shared: pl.Series, main: Side, other: Side) -> _Evidence:
    ours = key.ours.name
    theirs = key.theirs.name
    if _is_label(ours) or _is_label(theirs):
        return _Evidence.LABELS
    our_things = _things_named(ours, main)
    their_things = _things_named(theirs, other)
    if our_things & their_things:
        return _Evidence.NAMES
    are_synonyms = any(our_things & kind and their_things & kind for kind in _SYNONYMS)
    if not shared.str.contains(_CHANCE_NUMBER).all():
        return _Evidence.NAMES if are_synonyms else _Evidence.VALUES
    bare_ids = [name for name in (ours, theirs) if _thing_of(name) == ""]
    if bare_ids and are_synonyms:
        return _Evidence.SYNONYMS
    has_other_keys = len(main.key_columns) > 1 or len(other.key_columns) > 1
    are_known = all(any(map(_TABLE_THINGS.fullmatch, side.things)) for side in (main, other))
    if len(bare_ids) == 2 and not has_other_keys and not are_known:
        return _Evidence.SYNONYMS
    return _Evidence.NONE


def _thing_of(header: str) -> str | None:
    """What a key names: "plan" for plan_id, and "" for a bare id. None if it is no key."""
    spelt = words(header)
    if names_a_customer(header) or _BARE_THING.fullmatch(spelt):
        return spelt
    parts = _KEY_HEADER.fullmatch(spelt)
    if parts is None or _DESCRIPTIONS.search(spelt):
        return None
    return parts["thing"] or parts["fused"] or ""


def _things_named(header: str, table: Side) -> set[str]:
    """A bare id names the rows of its own table."""
    thing = _thing_of(header)
    return {thing} if thing else table.things


def _is_label(header: str) -> bool:
    return bool(_LABEL_HEADER.fullmatch(words(header)))


def _as_ids(cells: pl.Series) -> pl.Series:
    """Whole numbers or text. A frame holds whole numbers as floats where some are missing."""
    if cells.dtype.is_integer():
        return cells
    if cells.dtype.is_float() and (cells.fill_nan(None) % 1 == 0).all():
        return cells.cast(pl.Int64, strict=False)
    return cells.cast(pl.String)


def _distinct(ids: pl.Series) -> pl.Series:
    """Without the marks for a missing value, which must match nothing."""
    distinct = ids.drop_nulls().unique()
    if distinct.dtype != pl.String:
        return distinct
    return distinct.filter(~distinct.str.contains(VOID))


def _contrast(key: Key) -> str:
    ours, theirs = (
        listing(cells.drop_nulls().head(1000).unique(maintain_order=True).head(3)) or "nothing"
        for cells in (key.ours, key.theirs)
    )
    return f"{key.ours.name!r} holds {ours}, where its {key.theirs.name!r} holds {theirs}"


def _no_key(main: Side, other: Side) -> InputError:
    for ours in main.key_columns:
        for theirs in other.key_columns:
            if _is_label(ours) or _is_label(theirs):
                continue
            if _things_named(ours, main) & _things_named(theirs, other):
                key = Key(main.frame[ours], other.frame[theirs])
                return InputError(
                    f"Only {key.rows.count():,} of {counted(len(main.frame), 'row')} can be joined "
                    f"to {other.name!r}: {_contrast(key)}.",
                    code="join-unmatched",
                    hint=(
                        "Check that both tables come from the same system.",
                        f"If so few are expected, confirm the key with `join_on=`, as "
                        f"'{other.name}:{key}'.",
                    ),
                )
    return InputError(
        f"The table {other.name!r} shares no id or code with the table that it is to be joined to. "
        f"Its columns are {listing(other.frame.columns, 20)}.",
        code="no-join-key",
        hint=(
            "If a third table links the two, put that before it in `join=`.",
            f"Or name the key with `join_on=`, as '{other.name}:COLUMN=ITS_COLUMN'.",
        ),
    )


def _unclear_key(other: Side, keys: list[Key], doubt: str) -> InputError:
    findings = [
        f"{key.share_matched:.0%} of the rows have their {key.ours.name!r} among its "
        f"{key.theirs.name!r}"
        for key in keys
    ]
    answers = " or ".join(f"'{other.name}:{key}'" for key in keys)
    return InputError(
        f"By which key is {other.name!r} to be joined? {joined(findings)}. {doubt}",
        code="unclear-join-key",
        hint=f"Name it with `join_on=`, as {answers}.",
    )
