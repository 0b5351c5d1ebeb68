"""Which of a model's inputs belong together, and the facts that can be said of each group."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from eprofits._text import counted
from eprofits.data._amount_columns import names_minor_units
from eprofits.data._headers import looks_like_money
from eprofits.data._schema import Schema
from eprofits.data.billing._amounts import currency_code, worth_of_minor_unit
from eprofits.data.events._features import SUM_WINDOWS, EventSchema
from eprofits.data.history._columns import (
    GROWTH,
    NOTICE,
    PAST_DUE,
    REVENUE,
    RUNNING,
    TENURE,
    TIMES_LEFT,
)
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._snapshots import course_names
from eprofits.economics._time_units import UNITS
from eprofits.models._encoding import Features
from eprofits.risk import _reason_words as say
from eprofits.risk._reason_contracts import contract_topic
from eprofits.risk._reason_facts import Fact, Topic, Vocabulary, compared, usual_value

_ALIKE = 0.8  # the rank correlation from which two numbers tell one story
_FOR_CORRELATIONS = 1000  # customers
_LONG_AGO = 1e6  # days since an event that never happened
_LEAST_CHANGE = 0.005  # of the revenue, which is no whole percent
# Amounts that come to so many times the revenue are probably in cents.
_LIKE_CENTS = (20, 500)


def find_topics(vocabulary: Vocabulary, features: Features, peers: pl.DataFrame) -> list[Topic]:
    """No feature is in two topics. ``peers`` are customers who show what is usual."""
    topics = []
    unplaced = list(features.names)
    for topic in _known_topics(vocabulary, features, peers):
        inputs = [name for name in topic.inputs if name in unplaced]
        if inputs:
            topics.append(replace(topic, inputs=inputs))
            unplaced = [name for name in unplaced if name not in inputs]

    placed = [name for topic in topics if topic.clauses for name in topic.inputs]
    numbers = [name for name in (*placed, *unplaced) if name not in features.levels]
    twins = _earlier_twins(peers[numbers])
    for name in unplaced:
        if name in features.levels:
            topics.append(Topic([name], [[_level_fact(name), _missing_fact(name)]]))
            continue
        facts = _number_facts(name, vocabulary, peers)
        same_story = [topic for topic in topics if twins.get(name) in topic.inputs]
        if same_story:
            same_story[0].inputs.append(name)
            same_story[0].clauses[-1].extend(facts)
        else:
            topics.append(Topic([name], [facts]))
    return [topic for topic in topics if topic.clauses]


def _known_topics(
    vocabulary: Vocabulary, features: Features, peers: pl.DataFrame
) -> Iterator[Topic]:
    """Those that the schema knows of. They may name inputs that the model does not have."""
    schema = vocabulary.schema
    yield contract_topic(vocabulary, features, peers)
    if "revenue" in schema.table_roles:
        yield _revenue_topic(vocabulary, peers)
    if not isinstance(schema, HistorySchema):
        return
    yield Topic([NOTICE, PAST_DUE], clauses=[])  # a list names the state, whatever the model
    times = pl.col(TIMES_LEFT)
    has_left = Fact([times], _times_left_words, holds=times > 0, degree=times)
    yield Topic([TIMES_LEFT], [[has_left]])
    for events in schema.events:
        yield _event_topic(events, vocabulary, peers)
    for name in schema.changing:
        yield _course_topic(name, vocabulary, peers)


def _times_left_words(times: int) -> str:
    return "has left once before" if times == 1 else f"has left {times:g} times before"


def _earlier_twins(numbers: pl.DataFrame) -> dict[str, str]:
    """For each column that nearly repeats an earlier one, that one."""
    if numbers.width < 2:
        return {}
    sample = numbers.gather_every(len(numbers) // _FOR_CORRELATIONS + 1)
    ranks = sample.select(pl.all().rank().cast(pl.Float32))
    centred = ranks.select((pl.all() - pl.all().mean()).fill_null(0)).to_numpy()
    scaled = centred / np.linalg.norm(centred, axis=0).clip(1e-9)
    with_earlier = np.abs(np.tril(scaled.T @ scaled, k=-1))
    return {
        name: numbers.columns[correlations.argmax()]
        for name, correlations in zip(numbers.columns, with_earlier, strict=True)
        if correlations.max() >= _ALIKE
    }


# The user's own columns


def _level_fact(name: str) -> Fact:
    label = say.label(name)
    text = pl.col(name).cast(pl.String)
    return Fact([text], lambda level: f"{label}: {say.level(level)}", holds=text.is_not_null())


def _missing_fact(name: str) -> Fact:
    label = say.label(name)
    return Fact([], lambda: f"{label} is not on record", holds=pl.col(name).is_null())


def _number_facts(name: str, vocabulary: Vocabulary, peers: pl.DataFrame) -> list[Fact]:
    label = say.label(name)
    value = pl.col(name).cast(pl.Float64)
    fact = compared(value, peers, lambda text: f"{label}: {text}", _writer(name, vocabulary))
    if name in peers.columns and peers.select(value.is_in([0.0, 1.0]).all()).item():
        answers = {0: "no", 1: "yes"}
        fact = replace(fact, words=lambda flag: f"{label}: {answers.get(flag, say.number(flag))}")
    return [fact, _missing_fact(name)]


def _writer(header: str, vocabulary: Vocabulary) -> Callable[[float], str]:
    """A column of a table in cents may be in cents or not, so it gets no currency."""
    if looks_like_money(header) and not _may_be_unconverted(header, vocabulary.schema):
        return vocabulary.amount
    return say.number


def _may_be_unconverted(header: str, schema: Schema) -> bool:
    if not isinstance(schema, HistorySchema):
        return names_minor_units(header)
    billing = schema.billing
    return names_minor_units(header) or billing.minor_units or bool(billing.exchange_rates)


def _course_topic(name: str, vocabulary: Vocabulary, peers: pl.DataFrame) -> Topic:
    """A column of snapshots, with its recent mean and its change."""
    label = say.label(name)
    write = _writer(name, vocabulary)
    mean, change = course_names(name)
    now = pl.col(name).cast(pl.Float64)

    def change_words(before: float, after: float) -> str:
        verb = "fell" if after < before else "rose"
        return f"{label} {verb} from {write(before)} to {write(after)} in recent months"

    shown = [say.rounded(now - pl.col(change)), say.rounded(now)]
    facts = [
        *_number_facts(name, vocabulary, peers),
        Fact(shown, change_words, holds=shown[0] != shown[1], degree=pl.col(change)),
        compared(pl.col(mean), peers, lambda text: f"{label} averaged {text} lately", write),
    ]
    return Topic([name, mean, change], [facts])


# The revenue


def _revenue_fact(vocabulary: Vocabulary, peers: pl.DataFrame) -> Fact:
    schema = vocabulary.schema
    unit = "month" if isinstance(schema, HistorySchema) else schema.revenue_unit or "month"
    period = f" a {unit}" if unit in UNITS["revenue_unit"] else ""
    revenue = pl.col(schema.table_roles["revenue"])
    return compared(revenue, peers, lambda text: f"pays {text}{period}", vocabulary.amount)


def _revenue_topic(vocabulary: Vocabulary, peers: pl.DataFrame) -> Topic:
    revenue = vocabulary.schema.table_roles["revenue"]
    mean, change = course_names("revenue")
    now = pl.col(revenue)
    growth = pl.col(GROWTH)
    since = "3 months ago"
    if change in peers.columns and peers[change].dtype.is_numeric():
        before = now - pl.col(change)
        growth = pl.when(before > 0).then(now / before - 1).otherwise(0)
        since = "a few months ago"

    def change_words(percent: float, amount: float) -> str:
        way = "more" if percent > 0 else "less"
        return (
            f"pays {abs(percent):,.0f}% {way} than {since}, now {vocabulary.amount(amount)} a month"
        )

    shown = [(100 * growth).round(), say.rounded(now)]
    facts = [
        Fact(shown, change_words, holds=growth > _LEAST_CHANGE, degree=growth.clip(0)),
        Fact(shown, change_words, holds=growth < -_LEAST_CHANGE, degree=growth.clip(None, 0)),
        _revenue_fact(vocabulary, peers),
        compared(pl.col(RUNNING), peers, lambda text: f"subscriptions running: {text}"),
    ]
    return Topic([revenue, GROWTH, mean, change, RUNNING], [facts])


# A table of events


def _event_topic(events: EventSchema, vocabulary: Vocabulary, peers: pl.DataFrame) -> Topic:
    name = say.label(events.name)
    is_plural = say.singular(name) != name
    things = name if is_plural else f"{name} records"
    by_kind = []
    for kind, levels in events.kinds.items():
        for level in levels:
            which = f" with {say.label(kind)} {say.level(level)}"
            for days in SUM_WINDOWS:
                feature = events.count_with(kind, level, days)
                by_kind.append(_count_fact(feature, things, days, peers, which))
    # "5 tickets about billing" says more than "5 tickets", but "no logins by phone" says less
    # than "no logins".
    facts = [_recency_fact(events, peers)]
    facts += [_if_above_usual(fact, peers) for fact in by_kind]
    facts += [_count_fact(events.count(days), things, days, peers) for days in (30, 90, 7)]
    facts.append(_trend_fact(events, things))
    for amount in events.amounts:
        facts += [_sum_fact(events, amount, days, vocabulary, peers) for days in SUM_WINDOWS]
    return Topic(events.features, [facts + by_kind])


def _if_above_usual(fact: Fact, peers: pl.DataFrame) -> Fact:
    (count,) = fact.shown
    return replace(fact, holds=count > (usual_value(count, peers) or 0))


def _recency_fact(events: EventSchema, peers: pl.DataFrame) -> Fact:
    thing = say.singular(say.label(events.name))
    days = pl.col(events.recency)
    degree = days.fill_null(_LONG_AGO)
    usual = usual_value(degree, peers) or _LONG_AGO

    def words(since: float | None) -> str:
        if since is None:
            return f"no {thing} on record"
        time = counted(int(since), "day")
        if since < usual:
            return f"last {thing} was {time} ago"
        return f"no {thing} for {time}{say.usually(say.number(since), say.number(usual))}"

    # A pause is no silence until it is long beside the usual one.
    is_notable = (degree < usual) | (degree >= max(2 * usual, 7)) | days.is_null()
    return Fact([days], words, holds=is_notable, degree=degree)


def _count_fact(feature: str, things: str, days: int, peers: pl.DataFrame, which: str = "") -> Fact:
    def words(count: str) -> str:
        return f"{say.how_many(count, things)}{which} in the last {days} days"

    return compared(pl.col(feature), peers, words)


def _trend_fact(events: EventSchema, things: str) -> Fact:
    now = pl.col(events.count(30))
    before = ((pl.col(events.count(90)) - now) / 2).round()

    def words(before: float, now: float) -> str:
        verb = "fell" if now < before else "rose"
        return (
            f"{things} {verb} to {say.number(now)} in the last 30 days, from "
            f"{say.number(before)} a month"
        )

    # A new customer's earlier months are empty only because they were not there.
    has_changed = (now != before) & (pl.col(TENURE) >= 3)
    return Fact([before, now], words, holds=has_changed, degree=pl.col(events.trend))


def _sum_fact(
    events: EventSchema, amount: str, days: int, vocabulary: Vocabulary, peers: pl.DataFrame
) -> Fact:
    table = say.label(events.name)
    label = say.label(amount)
    total = pl.col(events.sum_of(amount, days))
    window = f"in the last {days} days"
    is_money = looks_like_money(amount)
    if is_money:
        label = label.removesuffix(" cents").removesuffix(" in")

    def words(text: str) -> str:
        if not is_money and say.singular(label) != label:
            return f"{table}: {say.how_many(text, label)} {window}"
        return f"{table}: {label} of {text} {window}"

    def words_without_unit(is_high: bool) -> str:
        way = "higher" if is_high else "lower"
        return f"{table}: a {way} {label} than usual {window}"

    if not is_money:
        return compared(total, peers, words)
    worth = _worth_of_one(events, amount, vocabulary, peers)
    if worth is not None:
        return compared(worth * total, peers, words, vocabulary.amount)
    usual = usual_value(total, peers) or 0
    return Fact([total > usual], words_without_unit, holds=total != usual, degree=total)


def _worth_of_one(
    events: EventSchema, amount: str, vocabulary: Vocabulary, peers: pl.DataFrame
) -> float | None:
    """What 1 in a column of money is in whole units, unless the evidence is split.

    Nobody has said in which unit the events are. The billing export's own unit is one sign, and
    their size beside the revenue is another.
    """
    schema = vocabulary.schema
    assert isinstance(schema, HistorySchema)
    if schema.billing.exchange_rates:  # by which no event was converted
        return None
    minor_unit = worth_of_minor_unit(currency_code(vocabulary.money.currency), schema.billing)
    if names_minor_units(amount):
        return minor_unit
    quarter = events.sum_of(amount, 90)
    if quarter not in peers.columns or not peers[REVENUE].sum():
        return None if schema.billing.minor_units else 1.0
    times_revenue = float(peers[quarter].abs().sum()) / (3 * float(peers[REVENUE].sum()))
    is_like_cents = _LIKE_CENTS[0] < times_revenue < _LIKE_CENTS[1]
    if is_like_cents != schema.billing.minor_units:
        return None
    return minor_unit if is_like_cents else 1.0
