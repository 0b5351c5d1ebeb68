"""Which values of a label column mean that the customer left."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted, fold, listing, words
from eprofits.data._headers import looks_like_label
from eprofits.diagnostics import InputError, unknown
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
_SAY_WHICH = "Say which value marks a churner with `churned=`."
_CLEAR_EVIDENCE = 2.5  # standard errors
# Each value of a label with the rows that hold it.
Counts = Mapping[Any, int]


@dataclass(frozen=True)
class Labels:
    """The values that a label column is known to have, in folded spelling."""

    churned: Sequence[str] = ()
    stayed: Sequence[str] = ()

    @classmethod
    def from_values(cls, values: Iterable[Any], churn_values: Iterable[Any]) -> Self:
        churned = set(map(fold, churn_values))
        stayed = set(map(fold, values)) - churned
        return cls(sorted(churned), sorted(stayed))

    def for_another_column(self) -> Self:
        """Forget yes and no, which may mean leaving under one header and staying under the next."""
        return type(self)(
            churned=[word for word in self.churned if word not in YES | NO],
            stayed=[word for word in self.stayed if word not in YES | NO],
        )

    def churners(
        self, label: pl.Series, churned: object = None, row_counts: Counts | None = None
    ) -> Bools:
        """Mark the churners in a table that need not have any, and ask about what is in doubt.

        ``churned`` is the user's setting. With ``row_counts``, the label holds each value once,
        and stands for so many rows of it.
        """
        counts = value_counts(blank_missing_labels(label, churned))
        if row_counts:
            counts = {level: row_counts[level] for level in counts}
        if churned is None:
            known = self
            seen = {*self.churned, *self.stayed}
            new = {level: rows for level, rows in counts.items() if fold(level) not in seen}
        else:  # naming one more churner's value does not bring the others back
            known = self.for_another_column()
            new = dict(counts)
        churn_values = find_churn_values(label.name, new, churned)
        for level in counts:
            if fold(level) in known.churned and level not in churn_values:
                churn_values.append(level)
        new_churn_values = [level for level in churn_values if level in new]
        check_churn_values(label.name, new, new_churn_values, churned)
        if not churn_values:
            return np.zeros(len(label), np.bool_)
        return label.is_in(churn_values).fill_null(False).to_numpy()


def _named_values(churned: object) -> list[object]:
    if isinstance(churned, list | tuple | set):
        return list(churned)
    return [] if churned is None else [churned]


def named_values_among(label: pl.Series, churned: object) -> list[object]:
    levels = set(map(fold, label.drop_nulls().unique()))
    return [level for level in _named_values(churned) if fold(level) in levels]


def blank_missing_labels(label: pl.Series, churned: object) -> pl.Series:
    """Empty the cells such as N/A, unless they are all that marks a stayer, or mark a churner."""
    if label.dtype != pl.String:
        return label
    label = label.set(label.str.contains(VOID).fill_null(False), None)
    named = set(map(fold, _named_values(churned)))
    levels = label.drop_nulls().unique()
    others = pl.Series([level for level in levels if fold(level) not in named], dtype=pl.String)
    gaps = others.filter(others.str.contains(MISSING))
    if 0 < len(gaps) < len(others):
        return label.set(label.is_in(gaps.implode()), None)
    return label


def value_counts(label: pl.Series) -> Counts:
    return dict(label.drop_nulls().alias("value").value_counts().sort("value").iter_rows())


def find_churn_values(name: str, counts: Counts, churned: object) -> list[Any]:
    """Return the values that mean that the customer left: those named, or else the usual words."""
    folded = {level: fold(level) for level in counts}
    if churned is not None:
        named = _named_values(churned)
        for level in named:
            if fold(level) not in folded.values():
                raise unknown(f"`churned=` value of {name!r}:", level, counts)
        return [level for level in counts if folded[level] in map(fold, named)]

    left, stayed = LEFT_WORDS, STAYED_WORDS
    if _yes_means_churn(name):
        left = left | YES
        stayed = stayed | NO
    meanings = {level: word in left for level, word in folded.items() if word in left | stayed}
    if len(meanings) < len(counts):
        raise InputError(
            f"The label {name!r} holds {_describe_values(counts, meanings)}.",
            code="unknown-label-values",
            hint=(
                _SAY_WHICH,
                "If several do, name every one of them, because customers with any other value "
                "count as having stayed.",
                "If this column is not the label, name another with `label=`.",
            ),
        )
    return [level for level in counts if meanings[level]]


def _yes_means_churn(header: str) -> bool:
    if looks_like_label(header) and "churn" in words(header):
        return True
    return not re.search(rf"\b(?:{_UNCLEAR})\b", words(header))


def _describe_values(counts: Counts, means_churn: Mapping[Any, bool], most: int = 20) -> str:
    readings = {True: "read as churners", False: "read as having stayed", None: "not understood"}
    commonest = sorted(counts, key=lambda level: -counts[level])[:most]
    description = ", ".join(
        f"{listing([level])} ({counted(counts[level], 'row')}, {readings[means_churn.get(level)]})"
        for level in commonest
    )
    if len(counts) > most:
        description += f" and {len(counts) - most:,} more values"
    return description


def check_churn_values(
    name: str,
    counts: Counts,
    churn_values: Sequence[Any],
    churned: object,
    tenure_evidence: float = 0.0,
) -> None:
    """Refuse a reading of the label that the data contradicts, and say where one is a guess.

    ``tenure_evidence`` is how much longer the churners had stayed, in standard errors.
    """
    readings = _describe_values(counts, {level: level in churn_values for level in counts})
    if churned is not None:
        others = {fold(level) for level in counts if level not in churn_values}
        if len(others) > 1 and others & LEFT_WORDS:
            diagnostics.ask(
                "other-label-values",
                f"The label {name!r} holds {readings}. So customers who have left would count as "
                "still there.",
                f"Add {listing(sorted(others & LEFT_WORDS))} to `churned=`. If that is not the "
                "kind of churn that you mean, remove those rows.",
            )
        elif len(others) > 1 and not others <= STAYED_WORDS | NO:
            diagnostics.warn(
                "other-label-values",
                f"The label {name!r} holds {readings}.",
                "If another of these values also marks a churner, add it to `churned=`, or too few "
                "churners are counted.",
            )
        return

    yes_values = [level for level in churn_values if fold(level) in YES]
    if not yes_values or _speaks_of_leaving(name):
        return
    unclear = (
        f"The header {name!r} does not say whether {listing(yes_values)} means leaving or staying."
    )
    marks_majority = 2 * sum(counts[level] for level in churn_values) > sum(counts.values())
    if marks_majority or tenure_evidence > _CLEAR_EVIDENCE:
        whom = "most of the customers" if marks_majority else "the customers of longer tenure"
        contents = " and ".join(
            f"{listing([level])} in {counted(rows, 'row')}" for level, rows in counts.items()
        )
        raise InputError(
            f"{unclear} It marks {whom}, so it probably means staying. The column holds "
            f"{contents}.",
            code="reversed-label",
            hint=_SAY_WHICH,
        )
    if tenure_evidence >= -_CLEAR_EVIDENCE:
        diagnostics.warn(
            "guessed-label-values",
            f"{unclear} It marks a minority, as churn does, so the column holds {readings}.",
            "If that is wrong, name the value that marks a churner with `churned=`.",
        )


def _speaks_of_leaving(header: str) -> bool:
    telling = [word for word in words(header).split() if not re.fullmatch(_HARMLESS, word)]
    return looks_like_label(header) or bool(re.fullmatch(_LEAVING, " ".join(telling)))


def describe_churn_values(label: pl.Series, churners: Bools) -> str:
    """Say which values of a label mark a churner."""
    values = listing(label.filter(churners).unique().sort()) if churners.any() else "no value"
    return f"In {label.name!r}, {values} marks a churner."
