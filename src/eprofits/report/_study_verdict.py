"""The verdict of a comparison, in plain sentences and as the answers of its first screen."""

from eprofits._text import counted, joined, months_text
from eprofits.economics._offer import OfferTerms, describe_offer, full_terms
from eprofits.evaluation._bootstrap import Lead
from eprofits.evaluation._result_warnings import FEWEST_FOR_AN_INTERVAL
from eprofits.evaluation._results import SIMPLE_BASELINES, Results
from eprofits.report._brief import COST, DO, EARN, Answer, how_sure, most_assumed, period
from eprofits.report._words import earns, lead, return_on_spend, sentence, within
from eprofits.response._acceptance import Acceptance, long_horizon
from eprofits.response._belief import stated_rate

_BLANKET_BASELINES = ("nobody", "everyone")


def headline(results: Results) -> str:
    title = results.winner.title
    better_model = _better_model(results)
    if results.winner.is_rule:
        plans = f"so plans contact {_most_valuable(results)}"
        if better_model is None:
            return f"No model clearly beats a rule of thumb, {plans}."
        return (
            f"No model clearly beat a rule of thumb in training, {plans}, but {better_model} "
            "clearly earned more in the test."
        )
    if better_model is not None:
        return f"{title} did best in training, but {better_model} clearly earned more in the test."
    if results.winner.name not in results.beat_baselines:
        if results.choice_holds:
            return (
                f"{title} tells who will leave better than a rule of thumb does, but the test does "
                "not prove that it earns more."
            )
        if _beats_blanket_baselines(results):
            whom = contacted_by(results, _best_baseline(results, _BLANKET_BASELINES))
            return f"{title} earns more than contacting {whom}, but a simple rule may do as well."
        if results.beat_baselines:
            return f"{title} ranks first, but may earn no more than you could without a model."
        return "No model clearly earns more than you could without one."
    if len(results.candidates) == 1:
        return f"{title} earns more than you could without a model."
    chosen = f"The best choice is {title}" if results.setup.held_out else f"{title} earns the most"
    tied = len(results.tied)
    if tied:
        others = "another model does" if tied == 1 else f"{tied} other models do"
        return f"{chosen}, although {others} about as well."
    return f"{chosen}."


def verdict(results: Results) -> list[str]:
    """The headline, then what the winner earns, and against what."""
    sentences = [
        headline(results),
        *_earnings(results),
        *_few_departures(results),
        *_against_baselines(results),
        *_no_model_needed(results),
        *against_other_models(results),
    ]
    if results.setup.scales:
        sentences.append(
            "The scores were first calibrated, which turns them into churn probabilities."
        )
    sentences += [describe_offer(terms, results.money) for terms in offer_terms(results)]
    return [*sentences, *_limits(results), *_period_and_value(results)]


def answers(results: Results) -> list[Answer]:
    money = results.money
    row = results.winner_row
    spend = row.measures.spend
    profit_note = f"This is the profit on {evaluated_customers(results)}."
    cost_note = return_on_spend(money, row.e_profits, spend)
    base = whole_base_in_words(results)
    if base is not None:
        whole = results.whole_base
        profit_note += f" On {base}, it would be {_profit(results, whole.e_profits, 'about')}."
        cost_note += f" On {base}, the cost would be about {money(whole.spend)}."
    pricing = results.setup.pricing
    covers = "It allows for chance, but not for wrong assumptions."
    return [
        _action(results),
        Answer(EARN, sentence(_profit(results, row.e_profits)), profit_note),
        Answer(COST, money(spend), cost_note),
        period(pricing.value, pricing.valuation.horizon.months, _other_valuation(results)),
        how_sure(money, row.e_profits_low, row.e_profits_high, covers),
        most_assumed(acceptance(results).key_assumption),
    ]


def acceptance(results: Results) -> Acceptance:
    needed = results.winner_measures.break_even_accept_rate
    return Acceptance.as_stated(offer_terms(results), needed)


def offer_terms(results: Results) -> list[OfferTerms]:
    terms = results.setup.pricing.terms
    offers = results.setup.limits.offers
    return [full_terms(offer, terms, stated_rate(offer, terms)) for offer in offers]


def _profit(results: Results, profit: float, otherwise: str = "") -> str:
    """Such as "at most $5". ``otherwise`` is the word before an amount that is no ceiling."""
    qualifier = "at most" if acceptance(results).is_ceiling else otherwise
    return f"{qualifier} {results.money(profit)}".lstrip()


def earnings(results: Results, profit: float) -> str:
    """Such as "earns at most $5"."""
    if acceptance(results).is_ceiling:
        return earns(results.money, profit, words=("earns at most", "loses at least"))
    return earns(results.money, profit)


def profit_heading(results: Results) -> str:
    return "Total profit, at most" if acceptance(results).is_ceiling else "Total profit"


def rule_in_words(results: Results) -> str:
    rule = results.setup.simple_rule
    if rule.column is None:
        return f"contact {contacted_by(results, rule.description)}"
    if results.setup.limits.scarce:
        return f"contact if {rule.description}, starting with {_most_valuable(results)}"
    return f"contact if {rule.description}"


def contacted_by(results: Results, baseline: str) -> str:
    """Those whom the baseline "nobody" or "everyone" contacts."""
    if baseline == "everyone" and results.share_by_everyone < 1:
        return f"{_most_valuable(results)} within the limits"
    return baseline


def _most_valuable(results: Results) -> str:
    if results.backtest:
        return "the most valuable customers due to renew"
    return "the most valuable customers"


def evaluated_customers(results: Results) -> str:
    """The customers whom the totals cover."""
    size = results.evaluator.size
    if results.backtest:
        return f"about {size:,} customers in an average past campaign"
    if results.setup.held_out:
        return f"the {counted(size, 'test customer')}"
    return f"all {counted(size, 'customer')}"


def whole_base_in_words(results: Results) -> str | None:
    """None if the totals already cover the whole base."""
    whole = results.whole_base
    if whole.factor == 1:
        return None
    if results.backtest:
        return f"today's {counted(whole.customers, 'customer')}"
    return f"all {whole.customers:,} in the file, past leavers included"


def _lead_in_words(results: Results, gap: Lead, other: str) -> str:
    return lead(results.money, gap.difference, gap.low, gap.high, other)


def _better_model(results: Results) -> str | None:
    """The title of a model that clearly earned more than the winner, if any model is of use."""
    if not results.beat_baselines:
        return None
    for rival in results.candidates[1:]:
        if results.over_models[rival.name].high < 0:
            return rival.title
    return None


def _beats_blanket_baselines(results: Results) -> bool:
    return results.beats_chance and all(
        results.over_baselines[name].low > 0 for name in _BLANKET_BASELINES
    )


def _best_baseline(results: Results, names: tuple[str, ...] = SIMPLE_BASELINES) -> str:
    return max(names, key=lambda name: results.baselines[name])


def _action(results: Results) -> Answer:
    title = results.winner.title
    contacted = results.winner_measures.contacted
    picks = f"It picks {contacted:,} of {evaluated_customers(results)}."
    figures = f"The figures here are for {title}."
    better_model = _better_model(results)
    if better_model is not None:
        return Answer(DO, f"Try {better_model} as well", f"{figures} {picks}")
    if results.winner.is_rule and results.choice_holds and contacted:
        note = f"{picks} The command plan makes today's list by this rule."
        return Answer(DO, f"Contact {_most_valuable(results)}", note)
    if results.winner.name in results.beat_baselines or (results.choice_holds and contacted):
        share = contacted / results.evaluator.size
        places = 0 if share >= 0.1 else 1
        picked = f"the {share:.{places}%} whom the model picks"
        if acceptance(results).is_ceiling:
            caveat = (
                "That is if every offer is accepted. The command plan makes today's list, which at "
                "a realistic rate is shorter, and may be empty."
            )
            return Answer(DO, f"Contact at most {picked}", f"{picks} {caveat}")
        action = f"Contact {picked}"
        return Answer(DO, action, f"{picks} The command plan makes today's list.")
    if _beats_blanket_baselines(results):
        rule = f"The simple rule is to {rule_in_words(results)}."
        return Answer(DO, f"Use {title}, or a simple rule", f"{picks} {rule}")

    baseline = _best_baseline(results)
    if baseline == "nobody":
        why = "No list was shown to earn more than it costs."
        if results.setup.limits.scarce and not contacted:
            why = "Either no contact pays, or the limits leave room for none."
        return Answer(DO, "Do not run a campaign yet", f"{why} {figures}")
    if baseline == "simple_rule":
        action = "Try a simple rule, and no model"
        policy = rule_in_words(results)
    else:
        action = "Try it without a model"
        policy = f"contact {contacted_by(results, baseline)}"
    earned = f"To {policy} earned {_profit(results, results.baselines[baseline])} here."
    return Answer(DO, action, f"{earned} Test that with a control group. {figures}")


def _earnings(results: Results) -> list[str]:
    money = results.money
    row = results.winner_row
    measures = row.measures
    size = counted(results.evaluator.size, "customer")
    if results.backtest:
        campaigns = counted(len(results.backtest.periods), "past campaign")
        opening = (
            f"The models were tested on {campaigns} of {months_text(results.backtest.horizon)}, "
            f"using only what was known before the first. In an average one, with about {size}"
        )
    elif results.setup.held_out:
        opening = f"The models were tested on {size} that they had not learnt from. On these"
    else:
        opening = f"On all {size}"
    sentences = [
        f"{opening}, {results.winner.title} contacts {measures.contacted:,} at a cost of "
        f"{money(measures.spend)}. After that cost, it {earnings(results, row.e_profits)} "
        f"{within(money, row.e_profits_low, row.e_profits_high)}, or "
        f"{money(abs(measures.e_profits_per_customer))} for each customer, contacted or not."
    ]
    base = whole_base_in_words(results)
    if base is not None:
        whole = results.whole_base
        sentences.append(
            f"Scaled to {base}, that is about {counted(whole.contacted, 'contact')}, a cost of "
            f"{money(whole.spend)} and a profit of {_profit(results, whole.e_profits)} "
            f"{within(money, whole.e_profits_low, whole.e_profits_high)}."
        )
    if not results.backtest and row.e_profits > 0:
        sentences.append(
            "The file includes customers who have already left. A plan covers only today's, so its "
            "profit will usually be much lower."
        )
    return sentences


def _few_departures(results: Results) -> list[str]:
    churners, _ = results.tested_counts
    if churners >= FEWEST_FOR_AN_INTERVAL or not results.rule_took_part:
        return []
    return [f"Only {counted(churners, 'customer')} left in the test, so these amounts are rough."]


def _against_baselines(results: Results) -> list[str]:
    everyone = f"contacting {contacted_by(results, 'everyone')}"
    over_everyone = _lead_in_words(results, results.over_baselines["everyone"], "that")
    sentences = []
    if not results.winner.is_rule or results.share_by_everyone == 1:  # else they are one policy
        sentences.append(
            f"{sentence(everyone)} {earnings(results, results.baselines['everyone'])} on the same "
            f"customers, so {results.winner.title} earns {over_everyone}."
        )
    if results.setup.simple_rule.column is not None:
        gap = results.over_baselines["simple_rule"]
        over_rule = _lead_in_words(results, gap, "the best simple rule")
        sentences.append(f"It earns {over_rule}. That rule is to {rule_in_words(results)}.")
    if not results.beats_chance and not results.winner.is_rule:
        sentences.append(
            "It tells who will leave no better than chance, so any lead comes only from "
            "preferring valuable customers."
        )
    return sentences


def _no_model_needed(results: Results) -> list[str]:
    if results.winner.is_rule:
        return []
    contacted = results.winner_measures.contacted
    if contacted == 0:
        return ["It chooses to contact nobody, which needs no model."]
    if contacted == results.evaluator.size:
        if len(results.setup.limits.offers) > 1:  # the model still chooses each one's offer
            return []
        return ["It chooses to contact everyone, which needs no model."]
    baseline = _best_baseline(results)
    if results.baselines[baseline] < max(row.e_profits for row in results.leaderboard):
        return []
    if baseline == "simple_rule":
        return ["On these customers, it earns the most to follow the simple rule."]
    return [f"On these customers, it earns the most to contact {contacted_by(results, baseline)}."]


def against_other_models(results: Results) -> list[str]:
    titles = {candidate.name: candidate.title for candidate in results.candidates}
    winner = results.winner.title
    sentences = []
    top_earner = max(results.leaderboard, key=lambda row: row.e_profits)
    shortfall = top_earner.e_profits - results.winner_row.e_profits
    if shortfall > 0:
        why = "no model clearly beat it" if results.winner.is_rule else "it did best"
        sentences.append(
            f"{titles[top_earner.name]} earned {results.money(shortfall)} more in the test, but "
            f"{winner} is chosen because {why} on the training customers, and choosing by "
            "the test would reward luck and overstate the profit."
        )
    if results.tied:
        sentences.append(
            f"{winner} is tied with {joined([titles[name] for name in results.tied])}. The gap in "
            "profit could be chance, so you may prefer whichever is easier to run."
        )
    beaten = [titles[name] for name, gap in results.over_models.items() if gap.low > 0]
    if beaten:
        sentences.append(f"{winner} clearly earns more than {joined(beaten)}.")
    for name, gap in results.over_models.items():
        if gap.high < 0:
            sentences.append(
                f"On these customers, {winner} earns {_lead_in_words(results, gap, titles[name])}, "
                "which is too large a gap for chance. To use that model, compare again with it "
                "alone."
            )
    return sentences


def _limits(results: Results) -> list[str]:
    limits = results.setup.limits
    share = results.share_of_limits
    money = results.money
    sentences = []
    if limits.budget is not None:
        per_campaign = " in each campaign" if results.backtest else ""
        sentences.append(
            f"Every list keeps its {limits.budget_on} spend within the budget of "
            f"{money.exact(limits.budget)}{per_campaign}."
        )
    if limits.scarce and share < 1:
        allowances = []
        if limits.budget:
            allowances.append(f"a budget of {money(limits.budget * share)}")
        if any(offer.capacity for offer in limits.offers):
            allowances.append("that share of each offer's capacity")
        allowance = joined(allowances) if allowances else "nothing"
        sentences.append(f"The test customers are {share:.0%} of all, so they get {allowance}.")
    if len(limits.offers) > 1:
        counts = zip(limits.offers, results.contacts_by_offer, strict=True)
        given = joined([f"{offer.name!r} to {count:,.0f}" for offer, count in counts])
        sentences.append(f"{results.winner.title} gives {given} of the customers.")
    return sentences


def _other_valuation(results: Results) -> str:
    other = results.other_valuation
    if other is None:
        return ""
    if other.lifetime_months:
        how = f"If only the next {months_text(other.lifetime_months)} are counted"
    else:
        how = "If value is counted with no end date"
    profit = earnings(results, other.e_profits)
    return f"{how}, the model {profit} on {evaluated_customers(results)}."


def _period_and_value(results: Results) -> list[str]:
    pricing = results.setup.pricing
    sentences = list(pricing.value.summary())
    if results.other_valuation is not None:
        sentences.append(_other_valuation(results))
    window = pricing.valuation.window
    if window is None:
        return sentences
    if results.backtest:
        forecast = sum(campaign.forecast_churners for campaign in results.backtest.periods)
        left = sum(campaign.churners for campaign in results.backtest.periods)
        churn = (
            f"Over all the past campaigns, {results.winner.title} forecast {forecast:,.0f} "
            f"departures, and there were {left:,}."
        )
    else:
        churn = f"Churn means leaving within {months_text(window)}."
    return [churn, *sentences, *long_horizon(pricing.valuation.horizon.months)]
