"""The planners that programme.py sets beside a project. Their arithmetic is not the package's.

Each gets the same budget, cooldown and costs as the project, and each customer's risk and value
from eprofits' own models. Those models are trained as often as a project's, on a copy of the
business in which nobody was contacted. So none of these planners needs a control group to keep its
risk model sound, which favours them.
"""

import copy

import numpy as np
import polars as pl

from eprofits import Economics, Offer, compare, plan
from eprofits.datasets._reacting_business import HORIZON, MARGIN
from eprofits.datasets._simulated_business import CHANNELS
from eprofits.settings._project import ProjectSettings

NOBODY = -1
_FREE = Offer("free", cost=0, contact_cost=0, accept_rate=1.0)  # so that a plan lists everyone
_MONTHS_POSTPONED = 2  # from the middle of the horizon to the month after it
_PRIOR_SHARE = 0.1  # that an offer keeps, as in a project's prior
_PRIOR_SPREAD = 0.2
_BEST_CONCEIVABLE_SHARE = 0.6


def score_customers(business, months, **training):
    """The ``risk`` and ``clv``, in each ``month``, of every customer who might still be there.

    What a customer's records show does not depend on who else has left, so one copy of the business
    from which nobody leaves serves every planner and every response.
    """
    untouched = copy.deepcopy(business)
    nobody_leaves = copy.deepcopy(business)
    nobody_leaves.channel_risk = dict.fromkeys(CHANNELS, 0.0)
    scores = []
    for month in range(months):
        if month % ProjectSettings.retrain_every == 0:
            economics = Economics(margin=MARGIN)
            study = compare(**untouched.export(), economics=economics, **training)
        listed = plan(study, **nobody_leaves.export(), offers=_FREE, accept_changes=True).contacts
        month_scores = listed.select("customer_id", "clv", risk="churn_probability")
        scores.append(month_scores.with_columns(month=month + 1))
        untouched.step()
        nobody_leaves.step()
    return pl.concat(scores)


def allocate(gain, spend, budget):
    """Each customer's offer, or NOBODY. Both arrays are offer by customer.

    A price is put on spending, and raised until the best list fits the budget.
    """
    customers = np.arange(gain.shape[1])

    def best_list(price):
        net = gain - price * spend
        return np.where(net.max(axis=0) > 0, net.argmax(axis=0), NOBODY)

    too_low = 0.0
    high_enough = max(float((gain / spend).max()), 0.0) + 1
    for _ in range(50):
        price = (too_low + high_enough) / 2
        choice = best_list(price)
        if spend[choice, customers][choice != NOBODY].sum() > budget:
            too_low = price
        else:
            high_enough = price
    return best_list(high_enough)


def expected_spend(offer, risk, kept):
    return offer.contact_cost + offer.cost * (1 - risk * (1 - kept))


class Planner:
    """It makes the list that is best if ``kept`` is right, within the budget and the cooldown."""

    control = 0.0

    def __init__(self, scores, budget, seed):
        self.scores = scores
        self.budget = budget
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.lists = {}  # by month, with the control group

    def kept(self, business, offer, customers):
        """The share of leavers whom the offer is thought to keep."""
        raise NotImplementedError

    def value(self, offer, customers):
        return customers["clv"].to_numpy()

    def learn(self, business, ended):
        """Take in the contacts whose horizon has just ended, with who has ``left``."""

    def choose(self, business, customers):
        """Each customer's place among the offers, or NOBODY."""
        risk = customers["risk"].to_numpy()
        gains = []
        spends = []
        for offer in business.offers:
            kept = self.kept(business, offer, customers)
            spends.append(expected_spend(offer, risk, kept))
            gains.append(kept * risk * self.value(offer, customers) - spends[-1])
        return allocate(np.array(gains), np.array(spends), self.budget / (1 - self.control))

    def campaign(self, business):
        """This month's contacts, and what else the planner has to report."""
        scores = self.scores.filter(month=business.month).drop("month")
        logins = business.usage().filter(date=business.today).drop("date")
        active = business.customers().join(scores, "customer_id", maintain_order="left")
        active = active.join(logins, "customer_id", maintain_order="left")
        ended = self.lists.pop(business.month - HORIZON, None)
        if ended is not None:
            left = ~pl.col("customer_id").is_in(active["customer_id"].implode())
            self.learn(business, ended.filter(~pl.col("control")).with_columns(left=left))
        for running in self.lists.values():
            active = active.join(running, "customer_id", how="anti", maintain_order="left")

        choice = self.choose(business, active)
        names = np.array([offer.name for offer in business.offers])
        listed = active.with_columns(offer=pl.Series(names[choice])).filter(choice != NOBODY)
        listed = listed.with_columns(control=self.rng.random(len(listed)) < self.control)
        self.lists[business.month] = listed
        return listed.filter(~pl.col("control")), {}


class Informed(Planner):
    """It is told each customer's true response, but not their hidden state."""

    def kept(self, business, offer, customers):
        shares = customers.select("customer_id").join(
            business.kept_shares(), "customer_id", maintain_order="left"
        )
        return shares[offer.name].to_numpy()

    def value(self, offer, customers):
        if offer.only_postpones:
            return _MONTHS_POSTPONED * MARGIN * customers["monthly_revenue"].to_numpy()
        return super().value(offer, customers)


class Guess(Planner):
    """It takes every offer to keep 30%, and never finds out."""

    def kept(self, business, offer, customers):
        return 0.3


def _traits(customers):
    """A constant, and then the export's columns at half the constant's scale."""
    columns = [pl.col("channel") == channel for channel in CHANNELS]
    columns += [pl.col("plan") == name for name in ("Basic", "Plus", "Premium")]
    columns += [
        pl.col("contract") == "Yearly",
        pl.col("tenure_months").log1p() - 2.5,
        pl.col("logins").log1p() - 1.5,
        pl.col("monthly_revenue").log() - 4.2,
    ]
    traits = customers.select(column.alias(str(place)) for place, column in enumerate(columns))
    return np.column_stack([np.ones(len(customers)), 0.5 * traits.cast(pl.Float64).to_numpy()])


def _odds_scale(customers):
    """The risk, over the standard deviation of leaving."""
    risk = customers["risk"].to_numpy()
    return np.sqrt(risk / (1 - risk))


def _share_kept(ended):
    """For each customer, an unbiased and very noisy reading of the share that was kept."""
    return 1 - ended["left"].to_numpy() / ended["risk"].to_numpy()


class LinTS(Planner):
    """MABWiser's Thompson sampling, with an arm for each offer.

    The reward is the fall in churn below the risk score, so that no contact needs no arm. Rewards
    and contexts are scaled to noise of variance 1, which LinTS assumes, and the ridge is a
    project's prior. The known values and costs are applied to its draws.
    """

    alpha = 0.25  # the best of 1, 0.5 and 0.25 on seed 100
    bandit = None

    def learn(self, business, ended):
        if len(ended):
            scale = _odds_scale(ended)
            rewards = scale * (_share_kept(ended) - _PRIOR_SHARE)
            contexts = scale[:, None] * _traits(ended)
            self.bandit.partial_fit(ended["offer"].to_list(), rewards, contexts)

    def choose(self, business, customers):
        from mabwiser.mab import MAB, LearningPolicy

        contexts = _traits(customers)
        for offer in business.offers:
            if self.bandit is None:
                policy = LearningPolicy.LinTS(alpha=self.alpha, l2_lambda=_PRIOR_SPREAD**-2)
                self.bandit = MAB([offer.name], policy, seed=self.seed)
            elif offer.name not in self.bandit.arms:
                self.bandit.add_arm(offer.name)
            # A row of zeros teaches nothing, but an arm draws from its prior only once fitted.
            self.bandit.partial_fit([offer.name], [0.0], np.zeros_like(contexts[:1]))
        self.draws = pl.DataFrame(self.bandit.predict_expectations(contexts))
        return super().choose(business, customers)

    def kept(self, business, offer, customers):
        return (_PRIOR_SHARE + self.draws[offer.name].to_numpy()).clip(-1, 1)


class LinTSWithControl(LinTS):
    """It also holds back a tenth, as one must who is to know what the programme earns."""

    control = 0.1


class VowpalWabbit(Planner):
    """Its contextual bandit, with an action for each offer and one for no contact.

    The reward is the value kept, measured against the risk score, less the spend. It is in units of
    its own noise, and no contact earns 0. It is asked only about customers for whom an offer might
    pay, and the budget goes first to those with the most at stake for the spend.
    """

    options = "--squarecb --gamma_scale 100 --learning_rate 0.02"  # the best of four on seed 100
    workspace = None

    def _examples(self, business, customers):
        """For each customer, the lines of each action. No contact is the last."""
        risk = customers["risk"].to_numpy()
        noise = customers["clv"].to_numpy() * np.sqrt(risk * (1 - risk))
        contexts = _odds_scale(customers)[:, None] * _traits(customers)
        spends = np.array([expected_spend(offer, risk, _PRIOR_SHARE) for offer in business.offers])
        for context, spend in zip(contexts, (spends / noise).T, strict=True):
            lines = []
            for offer, offer_spend in zip(business.offers, spend, strict=True):
                terms = [f"{place}:{value:.4f}" for place, value in enumerate(context) if value]
                lines.append(f"|{offer.name} {' '.join(terms)} |costs spend:{offer_spend:.4f}")
            yield [*lines, "|nothing constant"]

    def learn(self, business, ended):
        ended = ended.join(self.chances[business.month - HORIZON], "customer_id")
        ended = ended.sample(fraction=1, shuffle=True, seed=self.seed)
        names = [offer.name for offer in business.offers]
        examples = self._examples(business, ended)
        for lines, row in zip(examples, ended.iter_rows(named=True), strict=True):
            action = names.index(row["offer"])
            offer = business.offers[action]
            spend = offer.contact_cost + offer.cost * (not row["left"])
            reward = row["clv"] * (row["risk"] - row["left"]) - spend
            noise = row["clv"] * np.sqrt(row["risk"] * (1 - row["risk"]))
            lines[action] = f"0:{-reward / noise:.4f}:{row['chance']:.6f} {lines[action]}"
            self.workspace.learn(lines)

    def choose(self, business, customers):
        import vowpalwabbit

        if self.workspace is None:
            options = f"--cb_explore_adf {self.options} --noconstant --random_seed {self.seed}"
            self.workspace = vowpalwabbit.Workspace(options, quiet=True)
            self.chances = {}
        risk = customers["risk"].to_numpy()
        stake = risk * customers["clv"].to_numpy()
        spends = np.array([expected_spend(offer, risk, _PRIOR_SHARE) for offer in business.offers])
        candidates = np.flatnonzero(_BEST_CONCEIVABLE_SHARE * stake > spends.min(axis=0))

        priority = np.full(spends.shape, -1.0)
        chance = np.ones(len(customers))
        examples = self._examples(business, customers[candidates])
        for customer, lines in zip(candidates, examples, strict=True):
            chances = np.array(self.workspace.predict(lines))
            action = self.rng.choice(len(chances), p=chances / chances.sum())
            if action < len(business.offers):
                priority[action, customer] = stake[customer]
                chance[customer] = chances[action]
        self.chances[business.month] = customers.select("customer_id", chance=chance)
        return allocate(priority, spends, self.budget)
