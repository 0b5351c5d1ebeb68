"""The table of an experiment: who was assigned to what, and what became of them.

It is built from lists with their outcomes, or from a ledger. Every audit, ``learn`` and a plan's
measured rates start from it. It always has all of ``COLUMNS``, with null for what is not known.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from eprofits.economics._offer import Offer
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.ledger._contact_list import SCHEMA, ContactList
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.ledger._list_reader import migrate
from eprofits.run._stored_offer import read_offer

COLUMNS: dict[str, Any] = {
    # The assignment
    "customer": pl.String,  # the id, which may come again in another campaign
    "campaign": pl.Int64,  # its number in the ledger, or among the lists
    "place": pl.Int64,  # on its list, from 0
    "stratum": pl.String,  # the part of the list that has a control group of its own
    "offer": pl.String,  # in the control group, the one that was held back
    "control": pl.Boolean,
    "propensity": pl.Float64,  # the chance of the group that the customer is in
    # The forecast
    "horizon": pl.Float64,  # in months
    "churn_probability": pl.Float64,  # if left alone
    "clv": pl.Float64,
    "cost": pl.Float64,  # of the contact and the offer, if it is taken
    "contact_cost": pl.Float64,
    "accept_rate": pl.Float64,
    "expected_gain": pl.Float64,
    # The outcome
    "churned": pl.Boolean,
    "amount": pl.Float64,  # an outcome in place of churn, such as spend
    # The delivery
    "reached": pl.Boolean,
    "accepted": pl.Boolean,
    "actual_cost": pl.Float64,
}
# A control is compared only with the contacted customers who share these.
RANDOMISED_WITHIN = ("campaign", "stratum")


@dataclass(frozen=True)
class CampaignFacts:
    """What holds for all the rows of one campaign."""

    id_column: str
    dates: Sequence[str]  # as its list writes them
    # Its outcomes
    reading: str  # how they were read, for the verdict
    unlisted_outcomes: int = 0  # those of other customers
    missing: str | None = None  # assumed where there is none: "churned", "stayed" or "random"
    # What only a ledger records
    offers: Sequence[Offer] = ()
    economics: Mapping[str, Any] = field(default_factory=dict)  # the plan's changes to its run's
    value_error: float = 0.0  # the standard error of the lifetime values, as a share of them


@dataclass(frozen=True)
class Experiment:
    rows: pl.DataFrame  # one for each assigned customer, with COLUMNS
    campaigns: Mapping[int, CampaignFacts]  # by number, in the order of the rows

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, campaigns: Mapping[int, CampaignFacts]) -> Self:
        """Any of ``COLUMNS`` that the rows lack is not known."""
        unknown = [pl.lit(None).alias(name) for name in COLUMNS if name not in rows.columns]
        typed = [pl.col(name).cast(dtype) for name, dtype in COLUMNS.items()]
        return cls(rows.with_columns(unknown).select(typed), campaigns)

    @classmethod
    def from_list(
        cls, contacts: ContactList, outcomes: OutcomeTable, number: int = 1, name: str = "the list"
    ) -> Self:
        matched = outcomes.match(contacts, name)
        # Only the list's own columns: one that the user carried along may be named like an outcome.
        rows = contacts.rows.select(
            *(name for name in COLUMNS if name in SCHEMA),
            matched.churned,
            *matched.others,
            customer=matched.ids,
            campaign=number,
            place=pl.int_range(pl.len()),
            propensity="assignment_probability",
        )
        facts = CampaignFacts(
            id_column=matched.ids.name,
            dates=contacts.dates,
            reading=matched.reading,
            unlisted_outcomes=matched.unlisted,
        )
        return cls.from_rows(rows, {number: facts})

    @classmethod
    def from_ledger(cls, ledger: Ledger, campaigns: Sequence[Campaign] | None = None) -> Self:
        """The campaigns that are audited, with the outcomes that their latest audit saw."""
        if campaigns is None:
            campaigns = ledger.campaigns
        facts = {}
        for campaign in campaigns:
            facts[campaign.campaign] = CampaignFacts(
                id_column=campaign.id_column,
                dates=[str(campaign.date)],
                reading="The outcomes are those that the ledger's audits found.",
                missing=ledger.missing(campaign),
                offers=_recorded_offers(campaign),
                economics=campaign.settings["economics"],
                value_error=campaign.forecast.get("value_error", 0.0),
            )
        horizons = {campaign.campaign: campaign.horizon for campaign in campaigns}
        rows = ledger.observed(campaigns).with_columns(
            propensity="assignment_probability",
            horizon=pl.col("campaign").replace_strict(horizons, default=None),
        )
        return cls.from_rows(rows, facts)

    @classmethod
    def from_new_outcomes(cls, ledger: Ledger, campaign: Campaign, outcomes: OutcomeTable) -> Self:
        """A campaign of the ledger, with these outcomes in place of any that are stored."""
        number = campaign.campaign
        contacts = migrate(ledger.contacts(campaign))
        listed = cls.from_list(contacts, outcomes, number, name=f"campaign {number}")
        facts = replace(
            listed.campaigns[number],
            offers=_recorded_offers(campaign),
            economics=campaign.settings["economics"],
        )
        return cls(listed.rows, {number: facts})

    @classmethod
    def concat(cls, experiments: Sequence["Experiment"]) -> Self:
        campaigns: dict[int, CampaignFacts] = {}
        for experiment in experiments:
            campaigns |= experiment.campaigns
        return cls(pl.concat([experiment.rows for experiment in experiments]), campaigns)

    def __len__(self) -> int:
        return len(self.rows)

    def filter(self, *conditions: Any, **equal_to: Any) -> Self:
        return replace(self, rows=self.rows.filter(*conditions, **equal_to))

    def drop_uncontrolled_strata(self) -> Self:
        """A control group says nothing of a part of a list that has none.

        An experiment with no control group at all stays whole, so that it can still be described.
        """
        if not self.rows["control"].any():
            return self
        return self.filter(pl.col("control").any().over(RANDOMISED_WITHIN))

    # Customers who have no outcome

    @property
    def without_outcome(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("churned").is_null())

    def assume(self, missing: str | None) -> Self:
        """Note what became of them, in every campaign. The rows stay as they were observed."""
        campaigns = {
            number: replace(facts, missing=missing) for number, facts in self.campaigns.items()
        }
        return replace(self, campaigns=campaigns)

    def impute_outcomes(self) -> Self:
        """Fill in those who are assumed to have left, or to have stayed."""
        churned = (
            pl.when(self._is_assumed("churned"))
            .then(True)
            .when(self._is_assumed("stayed"))
            .then(False)
            .otherwise("churned")
        )
        return replace(self, rows=self.rows.with_columns(churned=churned))

    def apply_assumptions(self) -> Self:
        """Impute the outcomes, and leave out those who are assumed to be missing by chance."""
        return self.impute_outcomes().filter(~self._is_assumed("random"))

    def _is_assumed(self, missing: str) -> pl.Expr:
        numbers = [number for number, facts in self.campaigns.items() if facts.missing == missing]
        return pl.col("churned").is_null() & pl.col("campaign").is_in(numbers)


def _recorded_offers(campaign: Campaign) -> list[Offer]:
    return [read_offer(stored) for stored in campaign.settings["offers"]]
