"""Which values of a label column mean that the customer left."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, fold, listing
from eprofits.data._headers import looks_like_label
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._time_units import words
from eprofits.io._distinct_values import MISSING, VOID

YES = {"yes", "y", "true", "t", "1", "sí", "si", "sì", "sim", "oui", "ja", "tak", "evet"}
YES |= {"wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
NO = {"no", "n", "false", "f", "0", "non", "nein", "não", "nao", "nee", "nej", "nei", "nie"}
NO |= {"hay\u0131r", "falsch", "faux", "falso", "onwaar"}
LEFT_WORDS = {"churned", "churn", "churner", "left", "lost", "exited", "cancelled", "canceled"}
LEFT_WORDS |= {"attrited", "attrited customer", "lapsed", "terminated", "surrendered"}
STAYED_WORDS = {"stayed", "stay", "joined", "active", "retained", "current", "existing", "new"}
STAYED_WORDS |= {"existing customer", "not churned", "no churn", "in force", "in-force", "inforce"}
# Under such a header, "yes" may well mean that the customer stayed.
_UNCLEAR = (
    "status|(?:in)?active|retained|retention|renew\\w*|stay\\w*|surviv\\w*|censor\\w*|not?|non"
    "|saved?|kept|keep|still|subscribed|alive|accept\\w*|remain\\w*|continu\\w*|loyal|current|paying"
)
_LEAVING = (
    "churn(?:ed|er)?|attrit(?:ed|ion)|cancel(?:l?ed|l?ation)?|exited|lapsed?|left|lost|terminated"
)
# Any other word may turn the meaning round, as in "never churned" or "churn free".
_HARMLESS = (
    "is|has|did|was|will|customer|client|account|user|member|subscriber|subscription|flag|label"
    r"|status|value|ind|indicator|in|within|next|last|days?|months?|years?|\d+[dmy]?"
)
# Each value of a label with the rows that hold it.
Counts = Mapping[Any, int]


def _listed(churned: object) -> list[object]:
    if isinstance(churned, list | tuple | set):
        return list(churned)
    return [] if churned is None else [churned]


def without_gaps(label: pl.Series, churned: object) -> pl.Series:
    """Empty the cells such as N/A, unless they are all that marks a stayer, or mark a churner."""
    if label.dtype != pl.String:
        return label
    label = label.set(label.str.contains(VOID).fill_null(False), None)
    named = {*map(fold, _listed(churned))}
    others = [each for each in label.drop_nulls().unique() if fold(each) not in named]
    values = pl.Series(others, dtype=pl.String)
    gaps = values.filter(values.str.contains(MISSING))
    return label.set(label.is_in(gaps.implode()), None) if 0 < len(gaps) < len(values) else label


def counts_of(label: pl.Series) -> Counts:
    return dict(label.drop_nulls().alias("value").value_counts().sort("value").iter_rows())


def churn_values(name: str, counts: Counts, churned: object) -> list[Any]:
    """Return the values of the label column that mean that the customer left."""
    spelt, named = {value: fold(value) for value in counts}, _listed(churned)
    if churned is not None:
        for each in named:
            if fold(each) not in spelt.values():
                raise unknown(f"`churned=` value of {name!r}:", each, counts)
        return [value for value in counts if spelt[value] in map(fold, named)]
    header = words(name)
    about_churn = looks_like_label(name) and "churn" in header
    yes_is_churn = about_churn or not re.search(rf"\b(?:{_UNCLEAR})\b", header)
    left, stayed = (
        (LEFT_WORDS | YES, STAYED_WORDS | NO) if yes_is_churn else (LEFT_WORDS, STAYED_WORDS)
    )
    if not set(spelt.values()) <= left | stayed:
        known = {value: each in left for value, each in spelt.items() if each in left | stayed}
        raise InputError(
            f"The label {name!r} holds {_readings(counts, known)}. Say which value marks a churner "
            "with `churned=`. If several do, name every one of them, because customers with any "
            "other value count as having stayed. If this column is not the label, name another "
            "with `label=`."
        )
    return [value for value in counts if spelt[value] in left]


def _readings(counts: Counts, left: Mapping[Any, bool], most: int = 20) -> str:
    read = {
        True: "read as churners",
        False: "read as having stayed",
        None: "not understood",
    }
    commonest = sorted(counts, key=lambda value: -counts[value])[:most]
    parts = [
        f"{listing([value])} ({counted(counts[value], 'row')}, {read[left.get(value)]})"
        for value in commonest
    ]
    return ", ".join(parts) + f" and {len(counts) - most:,} more values" * (len(counts) > most)


def label_doubts(
    name: str, counts: Counts, left: Sequence[Any], churned: object, longer: bool = False
) -> list[str]:
    """Refuse a guess that the data contradicts, and warn of any other.

    ``longer`` says that those read as churners have been customers for longer than the others.
    """
    readings = _readings(counts, {value: value in left for value in counts})
    if churned is not None:
        others = {fold(value) for value in counts if value not in left}
        said = (
            f"The label {name!r} holds {readings}. If another of these values also marks a "
            "churner, add it to `churned=`, or too few churners are counted."
        )
        return [said] * (len(others) > 1 and not others <= STAYED_WORDS | NO)
    yes = [value for value in left if fold(value) in YES]
    header = [each for each in words(name).split() if not re.fullmatch(_HARMLESS, each)]
    if not yes or looks_like_label(name) or re.fullmatch(_LEAVING, " ".join(header)):
        return []
    unsure = f"The header {name!r} does not say whether {listing(yes)} means leaving or staying."
    if (most := 2 * sum(counts[value] for value in left) > sum(counts.values())) or longer:
        sign = "most of the customers" if most else "the customers of longer tenure"
        held = " and ".join(f"{listing([k])} in {counted(n, 'row')}" for k, n in counts.items())
        raise InputError(
            f"{unsure} It marks {sign}, so it probably means staying. The column holds {held}. "
            "Say which value marks a churner with `churned=`."
        )
    guess = f"The values were guessed: {readings}. Confirm or correct that with `churned=`."
    return [f"{unsure} {guess}"]


def marked(label: pl.Series, y: Bools) -> str:
    values = listing(label.filter(y).unique().sort()) if y.any() else "no value"
    return f"In {label.name!r}, {values} marks a churner."


@dataclass(frozen=True)
class Labels:
    """The values that a label column is known to have, in folded spelling."""

    churned: Sequence[str] = ()
    stayed: Sequence[str] = ()

    @classmethod
    def of(cls, values: Iterable[Any], left: Sequence[Any]) -> Self:
        churned = {*map(fold, left)}
        return cls(sorted(churned), sorted({*map(fold, values)} - churned))

    def of_another_column(self) -> Self:
        """Yes may mean leaving under one header and staying under the next."""
        return type(self)(*([e for e in side if e not in YES | NO] for side in vars(self).values()))

    def left(
        self, label: pl.Series, churned: object = None, rows: Counts | None = None
    ) -> tuple[Bools, list[str]]:
        """Mark the churners in a table that need not have any, and say what is in doubt.

        With ``rows``, the label holds each value once, and stands for so many rows of it.
        """
        counts = counts_of(without_gaps(label, churned))
        counts = {value: rows[value] for value in counts} if rows else counts
        if churned is None:
            seen = {*self.churned, *self.stayed}
            known, new = self, {k: n for k, n in counts.items() if fold(k) not in seen}
        else:  # naming one more churner's value does not bring the others back
            known, new = self.of_another_column(), dict(counts)
        found = churn_values(label.name, new, churned)
        found += [each for each in counts if fold(each) in known.churned and each not in found]
        doubts = label_doubts(label.name, new, [each for each in found if each in new], churned)
        left = label.is_in(found) if found else label.is_null() & False
        return left.fill_null(False).to_numpy(), doubts
