"""Whom an offer is for: its ``only``, and the groups that its ``capacity_per`` names."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Indices
from eprofits._frames import distinct
from eprofits._text import counted, fold
from eprofits.diagnostics import Diagnostic, InputError, unknown
from eprofits.economics._offer import Offer, split_only
from eprofits.economics._pools import Pools
from eprofits.metrics._payoffs import Payoffs

_NO_GROUP = -1


def audience_columns(offers: Sequence[Offer]) -> list[str]:
    """The columns that say whom the offers are for."""
    names = [split_only(offer.only)[0] for offer in offers if offer.only]
    names += [offer.capacity_per for offer in offers if offer.capacity_per]
    return list(dict.fromkeys(names))


def rename_audience(offer: Offer, spell: Callable[[str], str]) -> Offer:
    """Return the offer with those columns named as a table names them."""
    if offer.only:
        name, _, values = offer.only.partition(":")
        offer = replace(offer, only=f"{spell(name.strip())}:{values}")
    if offer.capacity_per:
        offer = replace(offer, capacity_per=spell(offer.capacity_per))
    return offer


def audience(offer: Offer, frame: pl.DataFrame) -> Bools:
    """Mark those who may get the offer. Whoever is in no group has nobody to make it."""
    may_get = np.ones(len(frame), np.bool_)
    if offer.only:
        may_get &= _meets_condition(offer.only, frame)
    if offer.capacity_per:
        may_get &= _groups(frame, offer.capacity_per) != _NO_GROUP
    return may_get


def for_audiences(
    offers: Sequence[Offer], payoffs: Sequence[Payoffs], frame: pl.DataFrame
) -> list[Payoffs]:
    """Each offer's payoffs, with nothing to gain or to pay outside its audience."""
    return [
        priced.only_for(audience(offer, frame)) if audience_columns([offer]) else priced
        for offer, priced in zip(offers, payoffs, strict=True)
    ]


def find_pools(offers: Sequence[Offer], frame: pl.DataFrame) -> Pools:
    """Those in no group are outside the audience, so it does not matter where they count."""
    return Pools.from_groups(
        [
            _groups(frame, offer.capacity_per).clip(0) if offer.capacity_per else None
            for offer in offers
        ]
    )


def _meets_condition(only: str, frame: pl.DataFrame) -> Bools:
    name, values = split_only(only)
    wanted = set(map(fold, values))
    levels, places = distinct(frame, name)
    # The last entry is for an empty cell, whose place is -1.
    return np.array([*(fold(level) in wanted for level in levels), False])[places]


def _groups(frame: pl.DataFrame, name: str) -> Indices:
    """Number the groups in the order of their names, so that the order of the rows settles none."""
    levels, places = distinct(frame, name)
    names = [fold(level) for level in levels]
    numbers = {group: number for number, group in enumerate(sorted(set(names) - {""}))}
    return np.array([*(numbers.get(group, _NO_GROUP) for group in names), _NO_GROUP])[places]


def blaming_offers(offers: Sequence[Offer]) -> AbstractContextManager[None]:
    """Where a table lacks a column that an offer names, say so."""

    def blame(error: Diagnostic) -> Diagnostic:
        for offer in offers:
            for name in audience_columns([offer]):
                if error.code == "missing-column" and repr(name) in error.message:
                    message = f"The customers have no column {name!r}, which the offer "
                    return replace(error, message=f"{message}{offer.name!r} names.")
        return error

    return diagnostics.revising_errors(blame)


def check_audiences(offers: Sequence[Offer], today: pl.DataFrame, past: pl.DataFrame) -> None:
    """Refuse a value that no customer has or had, and say whom an offer cannot reach."""
    for offer in offers:
        meets_condition = np.ones(len(today), np.bool_)
        if offer.only:
            _require_known_values(offer.name, offer.only, [today, past])
            meets_condition = _meets_condition(offer.only, today)
            if not meets_condition.any():
                diagnostics.warn(
                    "offer-for-nobody",
                    f"The offer {offer.name!r} is only for {offer.only!r}, and no current customer "
                    "is such a one.",
                )
        if offer.capacity_per:
            _check_groups(offer.name, offer.capacity_per, today, meets_condition)


def _require_known_values(offer: str, only: str, frames: Sequence[pl.DataFrame]) -> None:
    name, values = split_only(only)
    known: dict[str, str] = {}
    for frame in frames:
        if name in frame.columns:
            dtype = frame[name].dtype
            levels = dtype.categories if isinstance(dtype, pl.Enum) else distinct(frame, name)[0]
            known |= {fold(level): str(level) for level in levels}
    for value in values:
        if fold(value) not in known:
            kind = f"value of {name!r} in the offer {offer!r}:"
            raise unknown(kind, value, sorted(known.values()))


def _check_groups(offer: str, name: str, today: pl.DataFrame, meets_condition: Bools) -> None:
    has_no_group = _groups(today, name) == _NO_GROUP
    if has_no_group.all():
        raise InputError(
            f"The offer {offer!r} has a capacity for each {name!r}, but that column is empty for "
            "every current customer.",
            code="empty-capacity-column",
            hint="Fill it in, or name another in capacity_per.",
        )
    left_out = int((has_no_group & meets_condition).sum())
    if left_out:
        diagnostics.warn(
            "customers-without-group",
            f"{name!r} is empty for {counted(left_out, 'current customer')}, who cannot get the "
            f"offer {offer!r}, because its capacity is for each {name!r}.",
            hint="Fill in those cells. A value such as 'unassigned' gets a capacity of its own.",
        )
