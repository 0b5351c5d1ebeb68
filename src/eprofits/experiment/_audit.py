"""What a campaign earned, from its experiment."""

import datetime
from collections.abc import Mapping
from typing import NamedTuple, Self

import polars as pl

from eprofits import diagnostics
from eprofits._records import Named
from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.experiment._campaign_effect import CampaignEffect, LargeAccounts, Measurement
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._follow_up import FollowedCampaign, FollowUp, follow_payments
from eprofits.experiment._intervals import estimate_rate
from eprofits.experiment._outcome_period import absent_too_late, is_late
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.experiment._postponement import Postponement, estimate_postponement, lasting_shares
from eprofits.ledger._contact_list import KEY, ContactList, Period

_TREATMENT_OF_MISSING = {
    "churned": "They are counted as churners.",
    "stayed": "They are counted as having stayed.",
    "random": "They are left out, on the assumption that their outcomes are missing by chance.",
}
_FAR_FROM_FORECAST = 0.8  # widths of the interval, which is about three standard errors


class AuditResult(CampaignEffect):
    missing: str | None
    """What `--missing` assumed of the customers who have no outcome."""
    unmatched: list[str]
    """The ids of those customers."""
    unlisted_outcomes: int
    """[customers] Those in the outcomes who were not on the list."""
    key_accounts: int
    """[customers] The contacts that are left out, as key accounts cannot be held back."""
    offers: list[Named[CampaignEffect]]
    """The same measures for each offer."""
    large_accounts: list[LargeAccounts]
    """For each offer that went to customers whose value is above the cap."""
    postponement: list[Postponement]
    """For each offer that was followed past a horizon."""
    follow_up: FollowUp | None
    """The money received. It needs outcomes that are an export with dates and revenue."""


class ListAudit(NamedTuple):
    result: AuditResult
    notes: list[str]  # whom it leaves out, and how the outcomes were read


class LeftOut(NamedTuple):
    """The contacts whom an audit does not measure, as they have no control group."""

    key_accounts: int
    others: int

    @classmethod
    def between(cls, listed: Experiment, measured: Experiment) -> Self:
        keys = len(listed.filter(stratum=KEY)) - len(measured.filter(stratum=KEY))
        return cls(key_accounts=keys, others=len(listed) - len(measured) - keys)

    def explain(self) -> list[str]:
        """Return sentences for the verdict. Only what the user did not ask for is a warning too."""
        sentences = []
        if self.key_accounts:
            sentences.append(
                f"These figures leave out {counted(self.key_accounts, 'contact')} with key "
                "accounts, and what was spent on them. Such accounts are never held back, so "
                "nothing shows what they would have done if left alone."
            )
        if self.others:
            message = (
                f"These figures leave out {counted(self.others, 'contacted customer')}, whose part "
                "of the list has no control group to compare them with. What contacting them "
                "earned is not known."
            )
            diagnostics.warn("stratum-without-control", message)
            sentences.append(message)
        return sentences


def audit_list(contacts: ContactList, outcomes: OutcomeTable, margin: float | None) -> ListAudit:
    listed = experiment_of_list(contacts, outcomes)
    (facts,) = listed.campaigns.values()
    experiment = listed.drop_uncontrolled_strata()
    left_out = LeftOut.between(listed, experiment)
    notes = left_out.explain()
    check_missing_outcomes(experiment)
    unmatched = experiment.without_outcome["customer"].to_list()
    experiment = experiment.apply_assumptions()
    period = contacts.period(outcomes.date_order)
    periods = {} if period is None else dict.fromkeys(experiment.campaigns, period)
    postponement = []
    if outcomes.departures is not None:
        postponement = estimate_postponement(experiment.rows, periods, outcomes.departures.spells)
    measurement = Measurement(experiment, lasting_shares(postponement))
    whole = measurement.effect()
    followed = {number: FollowedCampaign(span, whole, margin) for number, span in periods.items()}
    result = audit_result(
        measurement,
        postponement=postponement,
        follow_up=follow_up(measurement, followed, outcomes),
        missing=outcomes.missing,
        unmatched=unmatched,
        unlisted_outcomes=facts.unlisted_outcomes,
        key_accounts=left_out.key_accounts,
    )
    return ListAudit(result, notes=[*notes, facts.reading])


def experiment_of_list(
    contacts: ContactList, outcomes: OutcomeTable, number: int = 1, name: str = "the list"
) -> Experiment:
    """With what is assumed of the customers who have no outcome, where that can be so."""
    experiment = Experiment.from_list(contacts, outcomes, number, name).assume(outcomes.missing)
    period = contacts.period(outcomes.date_order)
    if period is not None and outcomes.day_is_known:  # else its control group has vouched for it
        require_timely_absence(experiment, outcomes.missing, name, period, outcomes.day)
    return experiment


def require_timely_absence(
    experiment: Experiment, missing: str | None, name: str, period: Period, day: datetime.date
) -> None:
    """Absence from the outcomes of a ``day`` has no date, where it is taken for churn."""
    if missing == "churned" and is_late(period, day) and not experiment.without_outcome.is_empty():
        raise absent_too_late(name, period, day)


def follow_up(
    measurement: Measurement,
    campaigns: Mapping[int, FollowedCampaign],
    outcomes: OutcomeTable | None,
) -> FollowUp | None:
    """None unless the outcomes say who paid how much, and when."""
    if outcomes is None or outcomes.departures is None:
        return None
    payments = outcomes.departures.payments
    if payments is None:
        return None
    return follow_payments(
        measurement.experiment.rows,
        campaigns,
        spells=outcomes.departures.spells,
        payments=payments,
        judged_apart=[large.offer for large in measurement.large_accounts if large.differ],
    )


def audit_result(
    measurement: Measurement,
    postponement: list[Postponement],
    follow_up: FollowUp | None,
    missing: str | None,
    unmatched: list[str],
    unlisted_outcomes: int,
    key_accounts: int,
) -> AuditResult:
    """Measure it as a whole, and by offer."""
    experiment = measurement.experiment
    offers = []
    for name in experiment.rows["offer"].unique().sort():
        offers.append(Named(name, measurement.effect(pl.col("offer").eq_missing(name))))
    whole = measurement.effect()
    if whole.control and whole.forecast_churn is not None:
        _check_forecast_churn(experiment, whole.forecast_churn)
    return AuditResult(
        **vars(whole),
        missing=missing,
        unmatched=unmatched,
        unlisted_outcomes=unlisted_outcomes,
        key_accounts=key_accounts,
        offers=offers,
        large_accounts=measurement.large_accounts,
        postponement=postponement,
        follow_up=follow_up,
    )


def check_missing_outcomes(experiment: Experiment) -> None:
    """Warn of one campaign's customers who have no outcome, or refuse if they hide the effect."""
    (facts,) = experiment.campaigns.values()
    lost = experiment.without_outcome
    if lost.is_empty():
        return
    known = experiment.rows["churned"].drop_nulls()
    imputed = experiment.impute_outcomes().rows["churned"].drop_nulls()
    if known.n_unique() == 1 and imputed.n_unique() == 1:
        raise InputError(
            f"Every listed customer with an outcome {'left' if known[0] else 'stayed'}, and "
            f"{len(lost):,} have none, so the campaign's effect cannot be measured.",
            code="one-sided-outcomes",
            hint="Pass outcomes that have both those who left and those who stayed, or say what "
            "became of the others with `missing=`.",
        )
    message = (
        f"No outcome was found for {counted(len(lost), 'listed customer')} "
        f"({lost['control'].sum():,} of them in the control group): "
        f"{listing(lost['customer'], 5)}."
    )
    if facts.missing:
        diagnostics.warn("assumed-outcomes", f"{message} {_TREATMENT_OF_MISSING[facts.missing]}")
    else:
        diagnostics.warn(
            "missing-outcomes",
            f"{message} Leaving them out distorts the campaign's measured effect, unless their "
            "outcomes are missing purely by chance.",
            hint="Say what became of them with `missing=`: churned, stayed, or random if it is "
            "chance.",
        )


def _check_forecast_churn(experiment: Experiment, forecast: float) -> None:
    control_left = experiment.rows.filter("control")["churned"].drop_nulls()
    churn = estimate_rate(control_left.to_numpy())
    if abs(churn.estimate - forecast) > _FAR_FROM_FORECAST * (churn.high - churn.low):
        diagnostics.warn(
            "control-churn-far-from-forecast",
            f"In the control group, {churn.estimate:.1%} of customers left, but the plan expected "
            f"{forecast:.1%} to leave without an offer. The plan's forecast of profit rests on "
            "that rate.",
            hint="If the outcomes cover a longer or shorter period than the forecast did, give the "
            "next plan that period as its horizon.",
        )
