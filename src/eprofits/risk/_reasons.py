"""The reasons on a contact list: the topics that raise each customer's risk the most, in words.

A topic is a group of related inputs. Its effect is how far a customer's values of those inputs
move the log odds of leaving, beside other customers' values. It is a partial dependence (Friedman,
2001), so customers with the same values get the same effect, and their reasons agree.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from eprofits._arrays import Floats, Indices, some_rows
from eprofits.data._ids import ID
from eprofits.risk._ensemble import ModelInputs, spell_as_trained
from eprofits.risk._reason_facts import SLIGHT, Topic, Vocabulary
from eprofits.risk._reason_topics import find_topics

REASONS = 3  # for each customer
_FEWEST_PEERS = 100  # of today's customers, who show what is usual
_MOST_PEERS = 4000
# A topic's values are tried on some of the listed customers.
_MOST_CARRIERS = 16
_FEWEST_CARRIERS = 4
_TRIALS = 4000  # of a value on a customer, for each topic
# The values that are tried, of the listed customers and again of their peers.
_VALUES_OF_ONE_INPUT = 50
_VALUES_OF_SEVERAL = 500
_MOST_CELLS = 2_000_000  # in one call of the model
_SUREST = 1e-3  # a probability nearer to 0 or 1 counts as this near, as a forest may give either


@dataclass(frozen=True)
class ListedCustomers:
    """The customers on a list, with what it takes to say why they are there."""

    rows: pl.DataFrame
    today: pl.DataFrame  # a sample of all customers, listed or not
    source: Any  # the user's table
    vocabulary: Vocabulary

    @property
    def peers(self) -> pl.DataFrame:
        """Enough of today's customers to show what is usual, whatever the order of the export."""
        order = self.today[ID].arg_sort()
        return self.today[order.gather(some_rows(len(order), _MOST_PEERS))]


def explain(
    listed: ListedCustomers,
    read: Callable[[pl.DataFrame], ModelInputs],
    training: pl.DataFrame,
) -> list[pl.Series]:
    """Each customer's first reason, their second, and so on. Null is no reason.

    ``read`` gives the model's inputs for some listed customers.
    """
    carriers = _evenly(len(listed.rows), _MOST_CARRIERS)
    carried = read(listed.rows[carriers])
    features = carried.ensemble.features
    peers = listed.peers
    # The user's own types are not stored, so a pipeline that needs them has only today's rows.
    if len(peers) < _FEWEST_PEERS and carried.native is None:
        peers = training[features.names][some_rows(len(training), _MOST_PEERS)]
    rows = pl.concat([peers, listed.rows], how="diagonal_relaxed")
    trials = _Trials(
        everyone=ModelInputs.read(carried.ensemble, rows, listed.source),
        peers=len(peers),
        carriers=len(peers) + carriers,
        carried=carried,
    )
    rows = spell_as_trained(rows, features)
    topics = find_topics(listed.vocabulary, features, rows[: len(peers)])
    explained = np.zeros((len(topics), len(listed.rows)), np.float32)
    facts = {}

    def measure(places: range) -> None:
        effects = trials.effects([topics[place].inputs for place in places], rows)
        for place, effect in zip(places, effects, strict=True):
            facts[place], explained[place] = topics[place].choose_facts(rows, effect, len(peers))

    # Each call of a model has a fixed cost, so it tries as many topics as memory allows.
    at_once = _MOST_CELLS // (_TRIALS * len(features.names)) + 1
    places = range(len(topics))
    trials.everyone.map(measure, [places[first : first + at_once] for first in places[::at_once]])
    return _in_words(_largest(explained), topics, facts, rows[len(peers) :]) if topics else []


@dataclass(frozen=True)
class _Trials:
    """Tries the values of many customers on a few listed ones, who are their carriers."""

    everyone: ModelInputs  # the peers, and then the listed customers
    peers: int
    carriers: Indices  # among everyone
    carried: ModelInputs  # their inputs, with the gains that a calibration may need

    def effects(self, groups: list[list[str]], rows: pl.DataFrame) -> Iterator[Floats]:
        """For each group of inputs, the effect of everyone's values. The peers' mean is 0."""
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and only a list needs it

        ranks = [rows[names].select(pl.all().rank("dense").fill_null(0)) for names in groups]
        tried = [self._rows_to_try(of_group) for of_group in ranks]
        for of_group, some, log_odds in zip(
            ranks, tried, self._log_odds(groups, tried), strict=True
        ):
            # A full tree gives each tried value its own effect, and any other a similar one's.
            matrix = of_group.cast(pl.Float32).to_numpy()
            tree = DecisionTreeRegressor(random_state=0).fit(matrix[some], log_odds)
            effect = tree.predict(matrix)
            yield effect - effect[: self.peers].mean()

    def _rows_to_try(self, ranks: pl.DataFrame) -> Indices:
        most = _VALUES_OF_ONE_INPUT if ranks.width == 1 else _VALUES_OF_SEVERAL
        if set(ranks.columns) <= self.carried.ensemble.features.levels.keys():
            most = len(ranks)  # as no level says anything of another
        of_peers = _unlike_rows(ranks[: self.peers], most)
        of_listed = _unlike_rows(ranks[self.peers :], most)
        return np.concatenate([of_peers, self.peers + of_listed])

    def _log_odds(self, groups: list[list[str]], tried: list[Indices]) -> Iterator[Floats]:
        """For each group, the carriers' mean log odds with the values of each tried row."""
        carriers = []
        donors = []
        for rows in tried:
            some = _evenly(len(self.carriers), max(_TRIALS // len(rows), _FEWEST_CARRIERS))
            carriers.append(np.repeat(some, len(rows)))
            donors.append(np.tile(rows, len(some)))
        carrier = np.concatenate(carriers)
        donor = np.concatenate(donors)
        group = np.repeat(np.arange(len(groups)), list(map(len, donors)))

        copies = self.carried.take(carrier)
        for place, names in enumerate(groups):
            source = np.where(group == place, donor, self.carriers[carrier])
            for name in names:
                copies = copies.swap(name, self.everyone, source)
        log_odds = logit(copies.probability().clip(_SUREST, 1 - _SUREST))
        for place, rows in enumerate(tried):
            yield log_odds[group == place].reshape(-1, len(rows)).mean(axis=0)


def _unlike_rows(ranks: pl.DataFrame, most: int) -> Indices:
    """Some rows whose values all differ, from the lowest to the highest."""
    ranks = pl.DataFrame({str(place): column for place, column in enumerate(ranks)})
    distinct = ranks.with_row_index().unique(ranks.columns, keep="first").sort(ranks.columns)
    return distinct["index"].to_numpy().astype(np.intp)[_evenly(len(distinct), most)]


def _evenly(size: int, most: int) -> Indices:
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.intp)


def _largest(effects: Any) -> Indices:
    """Reason by customer: the topic's place, or -1 for none. ``effects`` is used up."""
    customers = np.arange(effects.shape[1])
    top = np.empty((REASONS, len(customers)), np.intp)
    for reason in range(REASONS):
        topics = effects.argmax(axis=0)
        top[reason] = np.where(effects[topics, customers] > SLIGHT, topics, -1)
        effects[topics, customers] = 0
    return top


def _in_words(
    top: Indices, topics: Sequence[Topic], facts: Mapping[int, Any], rows: pl.DataFrame
) -> list[pl.Series]:
    # Only the reasons that are given get written out. The first text is for no reason.
    texts = pl.Series([None], dtype=pl.String)
    places = np.zeros(top.shape, np.intp)
    for place, topic in enumerate(topics):
        reasons, customers = np.nonzero(top == place)
        if len(customers):
            places[reasons, customers] = len(texts) + np.arange(len(customers))
            texts.append(topic.say(rows, customers, facts[place][:, customers]))
    return [texts.gather(row) for row in places]
