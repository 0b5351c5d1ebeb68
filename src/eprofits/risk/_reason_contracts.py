"""What can be said of a customer's state, their contract, its renewal and their tenure."""

import datetime

import polars as pl

from eprofits._text import counted
from eprofits.data._calendar import horizon_end
from eprofits.data._headers import names_a_term
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import (
    ANNIVERSARY,
    DECISION,
    DUE,
    GROWTH,
    IN_FIRST_SNAPSHOT,
    LATEST,
    RENEWAL,
    STATE,
    TERM,
)
from eprofits.data.history._schema import HistorySchema
from eprofits.economics._time_units import UNITS, months_in, months_in_name
from eprofits.models._encoding import Features
from eprofits.risk import _reason_words as say
from eprofits.risk._reason_facts import Fact, Topic, Vocabulary, usual_value

_SHORTEST_TERM = 1.5  # months, under which nobody speaks of a renewal
_LONGEST_TERM = 240  # months
_RECENT = 3  # months
_STATE = pl.col(STATE).cast(pl.String)
_HAS_NOTICE = _STATE.eq_missing(State.NOTICE.value)


def state_fact(vocabulary: Vocabulary) -> Fact:
    """It holds for those whose risk is that of their state, whatever the model says."""

    def words(state: str, leaves: datetime.date | None) -> str:
        if state == State.PAST_DUE:
            return "last payment failed"
        if state == State.PAUSED:
            return "subscription is paused"
        if leaves is None:
            return "gave notice"
        return f"gave notice, and leaves on {say.day(leaves, vocabulary.day)}"

    is_notable = _STATE.is_in([State.PAST_DUE.value, State.NOTICE.value, State.PAUSED.value])
    return Fact([_STATE, pl.when(_HAS_NOTICE).then(DECISION)], words, holds=is_notable)


def renewal_fact(vocabulary: Vocabulary, columns: list[str]) -> Fact:
    """It holds where the export dates a renewal within the horizon."""
    # A term that is the same for everyone is no feature, so the customers' rows lack it.
    term = pl.col(TERM) if TERM in columns else pl.lit(0)

    def words(months: float, renews: datetime.date) -> str:
        contract = f"{say.term(months)} contract" if months > _SHORTEST_TERM else "contract"
        verb = "renews" if renews >= vocabulary.day else "was due to renew"
        return f"{contract} {verb} on {say.day(renews, vocabulary.day)}"

    is_due = _ends_in_horizon(vocabulary) & ~_HAS_NOTICE
    return Fact([term, pl.col(DECISION)], words, holds=is_due)


def _ends_in_horizon(vocabulary: Vocabulary) -> pl.Expr:
    # A renewal's date is the first day of the next term.
    last_day = horizon_end(vocabulary.day, vocabulary.horizon) + datetime.timedelta(1)
    return (pl.col(DECISION) <= last_day).fill_null(False)


def likely_renewal_fact(vocabulary: Vocabulary, features: Features, rows: pl.DataFrame) -> Fact:
    """Without a date, a term is taken to come round from the day of joining."""
    months, name = _term(features, rows)
    months_left = (months - _tenure(vocabulary, rows) % months).ceil()
    seems_due = (months > _SHORTEST_TERM) & (months_left <= vocabulary.horizon)
    if DECISION in rows.columns:
        seems_due &= pl.col(DECISION).is_null()
    seems_due = seems_due.fill_null(False)

    def words(name: str, months: float) -> str:
        return f"{name} contract probably renews within {counted(int(months), 'month')}"

    return Fact([name, months_left], words, holds=seems_due, degree=seems_due)


def _tenure(vocabulary: Vocabulary, rows: pl.DataFrame) -> pl.Expr:
    """In months. It is null where it is not known."""
    schema = vocabulary.schema
    column = schema.table_roles.get("tenure")
    if column not in rows.columns:
        return pl.repeat(None, pl.len(), dtype=pl.Float64)
    unit = "months" if isinstance(schema, HistorySchema) else schema.tenure_unit or "months"
    months = pl.col(column) * UNITS["tenure_unit"][unit]
    if IN_FIRST_SNAPSHOT in rows.columns:
        return pl.when(pl.col(IN_FIRST_SNAPSHOT) == 0).then(months)
    return months


def contract_topic(vocabulary: Vocabulary, features: Features, peers: pl.DataFrame) -> Topic:
    """A long term is a risk only as it runs out, and tenure may only be a sign of that."""
    schema = vocabulary.schema
    months, name = _term(features, peers)
    likely_renewal = likely_renewal_fact(vocabulary, features, peers)
    is_due = likely_renewal.holds
    if DECISION in peers.columns:
        is_due |= _ends_in_horizon(vocabulary)
    if DUE in features.names:  # also for those who have signed already
        is_due |= pl.col(DUE) > 0

    # Those who are due would make a long term, or any tenure, look risky.
    is_shortest = pl.when(~is_due).then(months == months.min())
    other_tenure = pl.when(~is_due).then(_tenure(vocabulary, peers))
    term_facts = [
        renewal_fact(vocabulary, peers.columns),
        likely_renewal,
        Fact([name], lambda name: f"{name} contract", name.is_not_null(), degree=is_shortest),
    ]
    tenure_facts = [
        _anniversary_fact(vocabulary, holds=~is_due & (months.fill_null(0) < _SHORTEST_TERM)),
        _tenure_fact(other_tenure, peers),
        _change_fact(other_tenure, peers),
    ]
    tenure_column = schema.table_roles.get("tenure", "")
    inputs = [tenure_column, ANNIVERSARY, LATEST, IN_FIRST_SNAPSHOT, TERM, RENEWAL, DUE]
    inputs += term_features(features).names
    if isinstance(schema, HistorySchema):
        terms = ("interval", "interval_count", "contract_months")
        inputs += [header for term, header in schema.billing.columns.items() if term in terms]
    return Topic(list(dict.fromkeys(inputs)), [term_facts, tenure_facts])


def term_features(features: Features) -> Features:
    """The user's columns that say how long a contract is, in words such as 'Yearly'."""
    terms = {
        name: levels
        for name, levels in features.levels.items()
        if names_a_term(name) and levels and all(map(months_in_name, levels))
    }
    return Features(names=list(terms), levels=terms)


def _term(features: Features, rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """The months of each customer's longest stated term, and its name."""
    months = pl.repeat(None, pl.len(), dtype=pl.Float64)
    name = pl.repeat(None, pl.len(), dtype=pl.String)
    for column in term_features(features).names:
        lengths = {level: months_in_name(level) for level in features.levels[column]}
        names = {level: _term_name(level) for level in lengths}
        length = pl.col(column).replace_strict(lengths, default=None, return_dtype=pl.Float64)
        is_longer = length > months.fill_null(0)
        name = pl.when(is_longer).then(pl.col(column).replace(names)).otherwise(name)
        months = pl.max_horizontal(months, length)
    # Where the export dates no contract, a term of 1 is only a stand-in.
    if TERM in rows.columns and (rows[TERM] > 1).any():
        length = pl.col(TERM).cast(pl.Float64)
        terms = {float(count): say.term(count) for count in range(1, _LONGEST_TERM + 1)}
        is_longer = length > months.fill_null(0)
        name = pl.when(is_longer).then(length.replace_strict(terms, default=None)).otherwise(name)
        months = pl.max_horizontal(months, length)
    return months, name


def _term_name(level: str) -> str:
    """A name such as 'Pro annual' says more than its period, so it stays as it is."""
    months = months_in(level)
    return say.term(months) if months else level


def _anniversary_fact(vocabulary: Vocabulary, holds: pl.Expr) -> Fact:
    """A model may take it for the renewal of a contract that the export does not show."""
    is_near = pl.when(holds).then(pl.col(ANNIVERSARY) < vocabulary.horizon)

    def words(months: int) -> str:
        return f"their anniversary is within {counted(int(months) + 1, 'month')}"

    return Fact([pl.col(ANNIVERSARY)], words, holds=is_near, degree=is_near)


def _tenure_fact(tenure: pl.Expr, peers: pl.DataFrame) -> Fact:
    usual = usual_value(tenure.floor(), peers) or 0

    def words(months: float) -> str:
        time = say.duration(months)
        only = "only " if 1 <= months < usual else ""
        return f"a customer for {only}{time}{say.usually(time, say.duration(usual))}"

    return Fact([tenure.floor()], words, holds=tenure.floor() != usual, degree=tenure)


def _change_fact(tenure: pl.Expr, peers: pl.DataFrame) -> Fact:
    has_changed = (pl.col(LATEST) < tenure) & (pl.col(LATEST) < _RECENT)
    if GROWTH in peers.columns:  # a change of price is told with the revenue
        has_changed &= pl.col(GROWTH) == 0

    def words(months: int) -> str:
        return f"their subscription changed {say.duration(months)} ago"

    return Fact([pl.col(LATEST)], words, holds=has_changed, degree=has_changed)
