"""The columns of a billing export that may change what its amounts mean: a currency, a quantity."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits.data._export import Export
from eprofits.data._headers import role_candidates, same_header
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._partitioned_frame import concat_relaxed

_CURRENCY = "(?:(?:plan|price|billing|invoice|subscription) )?(?:currency(?: iso)?(?: code)?|ccy)"
_ONE_CURRENCY = r"\b(?:usd|eur|gbp|chf|cad|aud|jpy|inr|sek|nok|dkk|pln|brl|converted)\b"
_QUANTITY = "(?:(?:plan|subscription) )?(?:quantity|qty)"
_PRICE = r"\b(?:price|unit)\b"


def check_currency_and_quantity(
    frame: pl.DataFrame, money: str, settled: Collection[str]
) -> list[str]:
    """Ask about those that leave the amounts in doubt, and return those that do not.

    The user has named the ``settled`` ones to drop or to keep, and so as ordinary columns.
    """
    if names_minor_units(money) and not same_header(money, settled):
        diagnostics.ask(
            "unknown-money-unit",
            f"{money!r} seems to be in cents, so every value would be 100 times too high beside "
            "the cost of an offer.",
            ("Divide it by 100.", f"If your costs are in cents too, name {money!r} in `keep=`."),
        )
    uniform = []
    for name in columns_bearing_on(money, frame.columns):
        doubt = _doubt(frame[name], money)
        if doubt is None:
            uniform.append(name)
        elif not same_header(name, settled):
            answer = f"If the amounts are right as they stand, name {name!r} in `drop=` or `keep=`."
            diagnostics.ask(doubt.code, doubt.message, (*doubt.hints, answer))
    return uniform


def names_a_currency(header: str) -> bool:
    return bool(re.search(_ONE_CURRENCY, words(header)))


def names_minor_units(header: str) -> bool:
    return bool(re.search(r"\b(?:cents|pence|minor)\b", words(header)))


def unapplied_quantities(frame: pl.DataFrame, money: str) -> list[str]:
    """The columns of quantities that raise no question only because none is over 1."""
    names = [
        name
        for name in columns_bearing_on(money, frame.columns)
        if re.fullmatch(_QUANTITY, words(name))
    ]
    return [name for name in names if _doubt(frame[name], money) is None]


def require_still_uniform(export: Export, columns: Sequence[str], money: str) -> None:
    """Refuse a later export in which these columns raise a question that the run's did not."""
    present = [name for name in columns if export.has(name)]
    if not present:
        return
    with diagnostics.capture():  # the main reading gives the file's warnings
        headers = export.find_columns(present, usual_id=None)
        # Beside the amounts, a row in which these columns are empty does not seem blank.
        batches = export.batches(headers, text=(), also=same_header(money, export.header))
        frame = concat_relaxed([rows[present] for _, rows in batches])
    for values in frame:
        doubt = _doubt(values, money)
        if doubt is not None:
            raise InputError(
                f"{doubt.message} That was not so in the run's export.",
                code=doubt.code,
                hint=(
                    *doubt.hints,
                    "If the amounts are right as they stand, pass `accept_changes=`.",
                ),
            )


def columns_bearing_on(money: str, header: Sequence[str]) -> list[str]:
    patterns = []
    if not names_a_currency(money):
        patterns.append(_CURRENCY)
    if role_candidates("amount", [money]) or re.search(_PRICE, words(money)):
        patterns.append(_QUANTITY)
    return [
        name for name in header if any(re.fullmatch(pattern, words(name)) for pattern in patterns)
    ]


def _doubt(values: pl.Series, money: str) -> Diagnostic | None:
    values = values.drop_nulls()
    if re.fullmatch(_CURRENCY, words(values.name)):
        currencies = sorted(set(map(fold, values.unique())))
        if len(currencies) > 1:
            return Diagnostic(
                "several-currencies",
                f"{values.name!r} holds {listing(currencies, 5)}. If the amounts in {money!r} are "
                "in those currencies, they cannot be compared or added up.",
                hint="Convert them to one currency.",
            )
    elif values.dtype.is_numeric() and (values > 1).any():
        return Diagnostic(
            "quantity-not-applied",
            f"{values.name!r} is over 1 in {counted(int((values > 1).sum()), 'row')}. If "
            f"{money!r} is the price of one unit, those customers would be valued too low.",
            hint="Multiply the two in the export.",
        )
    return None
