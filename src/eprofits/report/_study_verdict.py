"""The verdict of a comparison, in plain sentences and as the answers of its first screen."""

from eprofits._phrases import joined
from eprofits._text import counted, months_text
from eprofits.evaluation._leaderboard import Lead
from eprofits.evaluation._results import SIMPLE_BASELINES, Results
from eprofits.report._brief import COST, DO, EARN, Answer
from eprofits.report._value_assumptions import most_assumed, period
from eprofits.report._words import earns, how_sure, lead, return_on_spend, sentence, within
from eprofits.response._acceptance import Acceptance, long_horizon


def _lead(results: Results, found: Lead, other: str) -> str:
    return lead(results.money, found.difference, found.low, found.high, other)


def rule_in_words(results: Results) -> str:
    rule = results.trial.rule
    return f"contact {'if ' if rule.column else ''}{rule.description}"


def whom(results: Results, baseline: str) -> str:
    """Those whom the baseline "nobody" or "everyone" contacts."""
    limited = baseline == "everyone" and results.share_by_everyone < 1
    return "customers at random within the limits" if limited else baseline


def judged_on(results: Results) -> str:
    """The customers whom the totals cover."""
    size = results.evaluated.size
    if results.backtest:
        return f"about {size:,} customers in an average past campaign"
    if results.trial.held_out:
        return f"the {counted(size, 'test customer')}"
    return f"all {counted(size, 'customer')}"


def everyone_is(results: Results) -> str | None:
    """The whole base, if the totals cover other customers."""
    if (whole := results.whole_base).factor == 1:
        return None
    if results.backtest:
        return f"today's {counted(whole.customers, 'customer')}"
    return f"all {whole.customers:,} in the file, past leavers included"


def _ahead(results: Results) -> list[str]:
    return [each.title for each in results.entries[1:] if results.over_models[each.name].high < 0]


def _beats_blanket(results: Results) -> bool:
    trivial = ("nobody", "everyone")
    return results.skilled and all(results.over_baselines[name].low > 0 for name in trivial)


def headline(results: Results) -> str:
    title = results.winner.title
    if (ahead := _ahead(results)) and results.beat_baselines:
        return f"{title} did best in training, but {ahead[0]} clearly earned more in the test."
    if results.winner.name not in results.beat_baselines:
        if _beats_blanket(results):
            best = whom(results, max(("nobody", "everyone"), key=results.baselines.__getitem__))
            return f"{title} earns more than contacting {best}, but a simple rule may do as well."
        if results.beat_baselines:
            return f"{title} ranks first, but may earn no more than you could without a model."
        return "No model clearly earns more than you could without one."
    if len(results.entries) == 1:
        return f"{title} earns more than you could without a model."
    chosen = f"The best choice is {title}" if results.trial.held_out else f"{title} earns the most"
    if tied := len(results.tied):
        others = "another model does" if tied == 1 else f"{tied} other models do"
        return f"{chosen}, although {others} about as well."
    return f"{chosen}."


def acceptance(results: Results) -> Acceptance:
    trial = results.trial
    return Acceptance.of_offers(
        trial.limits.offers, trial.pricing.terms, results.best.break_even_accept_rate
    )


def _action(results: Results) -> Answer:
    title, contacted = results.winner.title, results.best.contacted
    share = f"It picks {contacted:,} of {judged_on(results)}."
    if (ahead := _ahead(results)) and results.beat_baselines:
        return Answer(DO, f"Try {ahead[0]} as well", f"The figures here are for {title}. {share}")
    if results.winner.name in results.beat_baselines:
        part = contacted / results.evaluated.size
        short = f"Contact the {part:.{0 if part >= 0.1 else 1}%} whom the model picks"
        return Answer(DO, short, f"{share} The command plan makes today's list.")
    best = max(SIMPLE_BASELINES, key=results.baselines.__getitem__)
    simple = rule_in_words(results) if best == "simple_rule" else f"contact {whom(results, best)}"
    if _beats_blanket(results):
        rule = f"The simple rule is to {rule_in_words(results)}."
        return Answer(DO, f"Use {title}, or a simple rule", f"{share} {rule}")
    figures = f"The figures here are for {title}."
    if best == "nobody":
        why = "No list was shown to earn more than it costs."
        if results.trial.limits.scarce and not contacted:
            why = "Either no contact pays, or the limits leave room for none."
        return Answer(DO, "Do not run a campaign yet", f"{why} {figures}")
    earned = f"To {simple} earned {results.money(results.baselines[best])} here."
    short = "Try a simple rule, and no model" if best == "simple_rule" else "Try it without a model"
    return Answer(DO, short, f"{earned} Test that with a control group. {figures}")


def answers(results: Results) -> list[Answer]:
    money, best, whole, own = results.money, results.best, results.whole_base, results.models[0]
    earned, spent = f"This is the profit on {judged_on(results)}.", ""
    if everyone := everyone_is(results):
        earned += f" On {everyone}, it would be about {money(whole.e_profits)}."
        spent = f" On {everyone}, the cost would be about {money(whole.spend)}."
    value, covers = (
        results.trial.pricing.valuation,
        "It allows for chance, but not for wrong assumptions.",
    )
    return [
        _action(results),
        Answer(EARN, money(best.e_profits), earned),
        Answer(COST, money(best.spend), return_on_spend(money, best.e_profits, best.spend) + spent),
        period(results.trial.pricing.value, value.horizon.months, _valued_otherwise(results)),
        how_sure(money, own.e_profits_low, own.e_profits_high, covers),
        most_assumed(acceptance(results).key_assumption),
    ]


def verdict(results: Results) -> list[str]:
    """The headline, then what the winner earns, and against what."""
    money, everyone = results.money, results.baselines["everyone"]
    blanket = f"contacting {whom(results, 'everyone')}"
    said = [
        headline(results),
        *_earned(results),
        f"{sentence(blanket)} {earns(money, everyone)} on the same customers, so "
        f"{results.winner.title} earns "
        f"{_lead(results, results.over_baselines['everyone'], 'that')}.",
    ]
    if results.trial.rule.column is not None:
        ahead = _lead(results, results.over_baselines["simple_rule"], "the best simple rule")
        said.append(f"It earns {ahead}. That rule is to {rule_in_words(results)}.")
    if not results.skilled:
        said.append(
            "It tells who will leave no better than chance, so any lead comes only from "
            "preferring valuable customers."
        )
    said += _trivial_policy(results) + _rivals(results)
    calibrated = "The scores were first calibrated, which turns them into churn probabilities."
    return [*said, *[calibrated] * bool(results.trial.scales), *_limits(results), *_valued(results)]


def _earned(results: Results) -> list[str]:
    money, best, own, title = results.money, results.best, results.models[0], results.winner.title
    size = counted(results.evaluated.size, "customer")
    opening = f"On all {size}"
    if found := results.backtest:
        opening = (
            f"The models were tested on {counted(len(found.periods), 'past campaign')} of "
            f"{months_text(found.horizon)}, using only what was known before the first. In an "
            f"average one, with about {size}"
        )
    elif results.trial.held_out:
        opening = f"The models were tested on {size} that they had not learnt from. On these"
    said = [
        f"{opening}, {title} contacts {best.contacted:,} at a cost of {money(best.spend)}. After "
        f"that cost, it {earns(money, best.e_profits)} "
        f"{within(money, own.e_profits_low, own.e_profits_high)}, or "
        f"{money(abs(best.e_profits_per_customer))} for each customer, contacted or not."
    ]
    if everyone := everyone_is(results):
        whole = results.whole_base
        said.append(
            f"Scaled to {everyone}, that is about {counted(whole.contacted, 'contact')}, a cost of "
            f"{money(whole.spend)} and a profit of {money(whole.e_profits)} "
            f"{within(money, whole.e_profits_low, whole.e_profits_high)}."
        )
    planned = (
        "The file includes customers who have already left. A plan covers only today's, so its "
        "profit will usually be much lower."
    )
    return said + [planned] * (not results.backtest and best.e_profits > 0)


def _limits(results: Results) -> list[str]:
    limits, share, money, said = results.trial.limits, results.share_of_limits, results.money, []
    if limits.budget is not None:
        each = " in each campaign" * bool(results.backtest)
        said.append(
            f"Every list keeps its {limits.budget_on} spend within the budget of "
            f"{money.exact(limits.budget)}{each}."
        )
    if limits.scarce and share < 1:
        parts = [f"a budget of {money(limits.budget * share)}"] if limits.budget else []
        parts += ["that share of each offer's capacity"] * any(e.capacity for e in limits.offers)
        said += [
            f"The test customers are {share:.0%} of all, so they get "
            f"{joined(parts or ['nothing'])}."
        ]
    if len(limits.offers) > 1:
        counts = zip(limits.offers, results.by_offer, strict=True)
        given = joined([f"{offer.name!r} to {count:,.0f}" for offer, count in counts])
        said.append(f"{results.winner.title} gives {given} of the customers.")
    return said


def _valued_otherwise(results: Results) -> str:
    if (other := results.other_valuation) is None:
        return ""
    how = "If value is counted with no end date"
    if months := other.lifetime_months:
        how = f"If only the next {months_text(months)} are counted, as in a plan"
    return f"{how}, the model {earns(results.money, other.e_profits)} on {judged_on(results)}."


def _valued(results: Results) -> list[str]:
    value = results.trial.pricing.valuation
    said = [*results.trial.pricing.value.summary(), *filter(None, [_valued_otherwise(results)])]
    if value.window is not None:
        window = f"Churn means leaving within {months_text(value.window)}."
        if found := results.backtest:
            window = (
                f"Over all the past campaigns, {results.winner.title} forecast that "
                f"{sum(each.forecast_churners for each in found.periods):,.0f} customers would "
                f"leave, and {sum(each.churners for each in found.periods):,} did."
            )
        said = [window, *said, *long_horizon(value.horizon.months)]
    return said


def _trivial_policy(results: Results) -> list[str]:
    contacted = results.best.contacted
    if contacted in (0, results.evaluated.size):
        policy = "everyone" if contacted else "nobody"
        # Which of several offers each customer gets is still the model's choice.
        needless = not contacted or len(results.trial.limits.offers) == 1
        return [f"It chooses to contact {policy}, which needs no model."] * needless
    best = max(SIMPLE_BASELINES, key=results.baselines.__getitem__)
    if results.baselines[best] >= max(row.e_profits for row in results.models):
        policy = (
            "follow the simple rule" if best == "simple_rule" else f"contact {whom(results, best)}"
        )
        return [f"On these customers, it earns the most to {policy}."]
    return []


def _rivals(results: Results) -> list[str]:
    titles, winner, said = {e.name: e.title for e in results.entries}, results.winner.title, []
    top = max(results.models, key=lambda row: row.e_profits)
    if top.e_profits > results.best.e_profits:
        said.append(
            f"{titles[top.name]} earned {results.money(top.e_profits - results.best.e_profits)} "
            f"more in the test, but {winner} is chosen because it did best on the training "
            "customers, and choosing by the test would reward luck and overstate the profit."
        )
    if results.tied:
        said.append(
            f"{winner} is tied with {joined([titles[name] for name in results.tied])}. The gap in "
            "profit could be chance, so you may prefer whichever is easier to run."
        )
    if behind := [titles[name] for name, each in results.over_models.items() if each.low > 0]:
        said.append(f"{winner} clearly earns more than {joined(behind)}.")
    for name, each in results.over_models.items():
        if each.high < 0:
            said.append(
                f"On these customers, {winner} earns {_lead(results, each, titles[name])}, which "
                "is too large a gap for chance. To use that model, compare again with it alone."
            )
    return said
