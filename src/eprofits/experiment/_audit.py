"""What a campaign did, from its list and its outcomes."""

from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._records import Named
from eprofits._text import counted, fold, listing
from eprofits._validation import as_amounts
from eprofits.data._headers import resolve
from eprofits.data._labels import NO, YES
from eprofits.diagnostics import InputError
from eprofits.experiment._campaign_effect import (
    CampaignEffect,
    comparable,
    estimate_with_bounds,
    rate,
)
from eprofits.experiment._matching import MatchedOutcomes
from eprofits.experiment._outcomes import OutcomeTable, absence_doubts, period_of
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._source import RawTable
from eprofits.io._writers import as_text
from eprofits.ledger._contact_list import COLUMNS
from eprofits.settings._campaigns import AuditSettings

_TAKEN = {
    "churned": "They are counted as churners.",
    "stayed": "They are counted as having stayed.",
    "random": "They are left out, on the assumption that their outcomes are missing by chance.",
}


class AuditResult(CampaignEffect):
    missing: str | None
    unmatched: list[str]
    unlisted_outcomes: int
    offers: list[Named[CampaignEffect]]


def outcomes_of(
    contacts: pl.DataFrame, later: OutcomeTable, settings: AuditSettings
) -> tuple[pl.DataFrame, MatchedOutcomes]:
    """The list with "churned", which is null where it is not known, and with any delivery."""
    read = later.joined(contacts, numbers=tuple(filter(None, [settings.actual_cost])))
    own = contacts.select(name for name in COLUMNS if name in contacts.columns)
    told = _delivery(read.later, contacts["control"], settings)
    return own.with_columns(*told, customer=as_text(read.ids), churned=read.outcome), read


def impute_outcomes(listed: pl.DataFrame, label: str, missing: str | None) -> pl.DataFrame:
    """Do as the user says with customers who have no outcome."""
    lost, known = listed.filter(listed["churned"].is_null()), listed.drop_nulls("churned")
    assumed = {"churned": True, "stayed": False}.get(missing or "")
    if len(lost) and known["churned"].n_unique() == 1 and assumed in (None, known["churned"][0]):
        raise InputError(
            f"Every listed customer with an outcome {'left' if known['churned'][0] else 'stayed'}, "
            f"and {len(lost):,} have none, so the campaign's effect cannot be measured. Give "
            f"{label!r} both for those who left and for those who stayed, or say what became of "
            "the others with `missing=`."
        )
    if len(lost):
        meaning = (
            "Leaving them out distorts the campaign's measured effect, unless their outcomes are "
            "missing purely by chance. Say what became of them with `missing=`: churned, stayed, "
            "or random if it is chance."
        )
        diagnostics.uncoded(
            f"No outcome was found for {counted(len(lost), 'listed customer')} "
            f"({lost['control'].sum():,} of them in the control group): "
            f"{listing(lost['customer'], 5)}. {_TAKEN.get(missing or '', meaning)}"
        )
    if assumed is not None:
        return listed.with_columns(pl.col("churned").fill_null(assumed))
    return listed if missing is None else known


def findings(rows: pl.DataFrame, **about_the_outcomes: Any) -> AuditResult:
    offers = [
        Named(e["offer"][0], estimate_with_bounds(e))
        for e in rows.sort("offer").partition_by("offer")
    ]
    found = AuditResult(**vars(estimate_with_bounds(rows)), **about_the_outcomes, offers=offers)
    if found.control and found.forecast_churn is not None:
        seen = rate(rows.filter("control")["churned"].drop_nulls().to_numpy())
        if abs(seen.estimate - found.forecast_churn) > 0.8 * (seen.high - seen.low):
            diagnostics.uncoded(
                f"In the control group, {seen.estimate:.1%} of customers left, but the plan "
                f"expected {found.forecast_churn:.1%} to leave without an offer. The plan's "
                "forecast of profit rests on that rate. If the outcomes cover a longer or shorter "
                "period than the forecast did, give the next plan that period as its horizon."
            )
    return found


def unmatched(rows: pl.DataFrame) -> list[str]:
    return rows.filter(pl.col("churned").is_null())["customer"].to_list()


def audit(
    contacts: pl.DataFrame, cells: RawTable, settings: AuditSettings
) -> tuple[AuditResult, str]:
    """The findings, and how the outcomes were read."""
    later = OutcomeTable.for_list(contacts, cells, settings)
    listed, read = outcomes_of(contacts, later, settings)
    listed, scope = comparable(listed)
    diagnostics.uncoded(*scope)
    rows = impute_outcomes(listed, read.outcome.name, settings.missing)
    assumed = settings.missing == "churned" and listed["churned"].has_nulls()
    if assumed and later.history and (period := period_of(contacts)):
        diagnostics.uncoded(*absence_doubts("the list", *period, later.day))
    about = {"unmatched": unmatched(listed), "unlisted_outcomes": read.unlisted}
    return findings(rows, missing=settings.missing, **about), " ".join([*scope, read.reading])


def _delivery(later: pl.DataFrame, control: pl.Series, settings: AuditSettings) -> list[pl.Series]:
    """What the outcomes say of who was reached, who accepted, and what each really cost."""
    found = []
    for role in ("reached", "accepted"):
        if (name := getattr(settings, role)) is not None:
            cells = later[resolve(name, later.columns)].cast(pl.String)
            spelt = {each: fold(each) for each in cells.drop_nulls().unique().sort()}
            if odd := [each for each in spelt if spelt[each] not in YES | NO]:
                raise InputError(
                    f"`{role}=` needs a column of yes or no, but {cells.name!r} holds "
                    f"{listing(odd, 5)}. Correct those cells, or name another column."
                )
            found.append(
                cells.is_in([e for e in spelt if spelt[e] in YES]).fill_null(False).alias(role)
            )
            if crossed := int((found[-1] & control).sum()):
                diagnostics.uncoded(
                    f"{cells.name!r} is yes for {counted(crossed, 'customer')} in the control "
                    "group, which should not have been contacted. They still count as part of that "
                    "group, so the campaign's effect is understated."
                )
    if settings.actual_cost is not None:
        costs = require_numbers(later[resolve(settings.actual_cost, later.columns)], "actual_cost")
        as_amounts(f"The cost {costs.name!r}", costs.fill_null(0), 0)
        if missing := int((costs.is_null() & ~control).sum()):
            diagnostics.uncoded(
                f"{costs.name!r} is empty for {counted(missing, 'contacted customer')}, so the "
                "planned cost on the contact list is used for them. If they cost nothing, fill in "
                "0."
            )
        found.append(costs.cast(pl.Float64).alias("actual_cost"))
    return found
