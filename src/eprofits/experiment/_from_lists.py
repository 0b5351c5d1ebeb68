"""Our own contact lists with their outcomes, as an experiment."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing, months_text
from eprofits.data._headers import candidates, resolve, same_header
from eprofits.data._ids import id_column, loose_ids, matched, require_unique
from eprofits.data._tenure import by_day
from eprofits.data.history._columns import CUTOFF, OUTCOMES
from eprofits.data.infer._feature_screening import set_aside
from eprofits.data.infer._role_resolution import own_economics
from eprofits.diagnostics import InputError
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import (
    Offer,
    given_offers,
    offer_payoffs,
    override_terms,
    rename_columns,
)
from eprofits.economics._valuation import ValueScale
from eprofits.experiment._experiment import Experiment, large_enough, numbered, uneven_gaps
from eprofits.experiment._from_table import outcome_of, scaled_customers, valued_outcome
from eprofits.experiment._matching import MatchedOutcomes
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.io._dates import as_dates
from eprofits.io._source import RawTable
from eprofits.io._writers import as_text
from eprofits.ledger._contact_list import ROUNDING
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._uplift import LEARNT, RISK, UpliftModel, match_offers_to_arms, with_risk
from eprofits.run._folder import RESULTS
from eprofits.run._run import CustomerModel, Run
from eprofits.settings._campaigns import LearnSettings
from eprofits.settings._economics import Assumptions

_LABEL = "churned"


@dataclass(frozen=True)
class ListWithOutcomes:
    contacts: pl.DataFrame
    outcomes: OutcomeTable | pl.Series  # a table, or whether each listed customer left
    features: RawTable | None


def nearby_run(key: str, folders: Sequence[Path]) -> Path | None:
    """The run that a list names, if it is one of these folders or lies directly in one."""
    for folder in folders:
        for results in (folder / RESULTS, *sorted(folder.glob(f"*/{RESULTS}"))):
            with suppress(OSError, ValueError, AttributeError, RecursionError):
                if json.loads(results.read_bytes()).get("run") == key:
                    return results.parent
    return None


def of_lists(
    campaigns: Sequence[ListWithOutcomes], maker: Run | None, settings: LearnSettings
) -> Experiment:
    """``maker`` is the run that made the lists, if it is known."""
    settings = _as_before(maker, settings)
    if any(a.contacts.equals(b.contacts) for a, b in combinations(campaigns, 2)):
        raise InputError("The same list was given twice. Give each campaign once.")
    parts = [_joined(each, settings) for each in campaigns]
    id = parts[0].ids.name
    rows = pl.concat([_assigned(each) for each in parts], how="diagonal_relaxed")
    described = [
        _features(part, each, settings) for part, each in zip(parts, campaigns, strict=True)
    ]
    shared = [
        name for name in described[0].columns if all(name in each.columns for each in described)
    ]
    frame = (
        pl.concat([each[shared] for each in described], how="vertical_relaxed")
        if shared
        else pl.DataFrame()
    )
    seen = (
        outcome_of(rows["y"].alias(settings.outcome), settings.outcome_value)
        if settings.outcome
        else rows["y"]
    )
    arms = rows.select(pl.when(~pl.col("control")).then("offer")).to_series()
    if not rows["control"].any():
        raise InputError(
            "The list has no control group, so nothing shows what its offers caused. In the next "
            "plan, hold back a share of the customers as a control group."
        )
    doubts = uneven_gaps(arms, seen.is_null().to_numpy())
    if lost := seen.null_count():
        diagnostics.uncoded(
            f"Left out {counted(lost, 'listed customer')} with no outcome. Add them to the "
            "outcomes to learn from them too."
        )
    usable = seen.is_not_null() & (rows["held"] > 0) & (rows["held"] < 1)
    if alone := int((seen.is_not_null() & ~usable).sum()):
        diagnostics.uncoded(
            f"Left out {counted(alone, 'listed customer')} whose part of the list had no control "
            "group, because there is nobody to compare them with."
        )
    names = large_enough(arms.filter(usable))
    usable &= rows["offer"].is_in(names)
    rows, y = rows.filter(usable), seen.filter(usable).cast(pl.Float64).to_numpy()
    frame = pl.DataFrame([*(each.filter(usable) for each in frame), rows["id"].alias(id)])

    model, inputs, said = _valued(frame, rows, y, maker, settings)
    frame = frame.with_columns(rows[name] for name in inputs if name not in (RISK, *frame.columns))
    frame = with_risk(frame, rows["churn_probability"].to_numpy()) if RISK in inputs else frame
    rates = {
        k: v
        for k, v in unit_economics(model.economics).rates.items()
        if k != "margin" and not isinstance(v, str)
    }
    value = rows["clv"].to_numpy()
    if settings.outcome:
        value = unit_economics(model.economics).payoffs(model.training).clv
    usual = Payoffs.of(value, value, **dict.fromkeys(_RATES, 0.0) | rates)
    given = match_offers_to_arms(
        given_offers(settings.offers), rows["offer"].unique().sort().to_list()
    )
    offers = [
        override_terms(_offer(name, rows, usual), given.get(name, Offer(name))) for name in names
    ]
    offers = [rename_columns(one, lambda each: resolve(each, frame.columns)) for one in offers]
    offer = np.asarray(rows["offer"].replace_strict(names, range(1, len(names) + 1)), np.intp)
    chance, held = np.zeros((len(rows), len(names) + 1)), rows["held"].to_numpy()
    chance[:, 0], chance[np.arange(len(rows)), offer] = held, 1 - held
    if len(horizons := rows["horizon"].unique().drop_nulls()) > 1:
        raise InputError(
            f"The lists forecast over different horizons: {listing(horizons)} months. Their "
            "outcomes cannot be pooled, so run learn separately for each horizon."
        )
    if len(horizons) and rows["horizon"].has_nulls():
        diagnostics.uncoded(
            "Some lists name no horizon, which is the period that they forecast. The others cover "
            f"{months_text(horizons[0])}. Check that all the outcomes cover that period, because "
            "they are pooled."
        )
    excluded, _ = set_aside(frame.columns, {"id": id}, settings)
    return Experiment(
        frame=frame,
        y=y,
        arm=offer * ~rows["control"].to_numpy(),
        chance=chance,
        customer=numbered(loose_ids(rows["id"])),
        usual=usual,
        inputs=[name for name in inputs if name not in excluded],
        excluded=excluded,
        uplift=UpliftModel(
            inputs=[], offers=offers, outcome=settings.outcome, months=next(iter(horizons), None)
        ),
        customers=model,
        choices=[parts[0].reading, said],
        doubts=doubts,
        listed=True,
        currency=maker.currency if maker and not settings.outcome else None,
        risk_model_name=maker.provenance.winner if maker and not settings.outcome else LEARNT,
    )


_RATES = ("offer_rate", "min_contact_cost", "contact_rate", "accept_rate")


def _as_before(maker: Run | None, settings: LearnSettings) -> LearnSettings:
    """A list from a run on money or purchases is judged on the same, at the same margin."""
    if maker is None or maker.response.outcome is None or settings.label:
        return settings
    economics, worth = (
        own_economics(settings),
        unit_economics(maker.economics).valuation.context.scale,
    )
    if economics.margin == Assumptions.margin:
        economics.margin = maker.economics.margin
    same = not settings.outcome or same_header(settings.outcome, [maker.response.outcome])
    value = settings.outcome_value or (worth.factor if worth and same else None)
    outcome = settings.outcome or maker.response.outcome
    return replace(settings, outcome=outcome, outcome_value=value, economics=economics)


def _joined(campaign: ListWithOutcomes, settings: LearnSettings) -> MatchedOutcomes:
    rows, outcomes = campaign.contacts, campaign.outcomes
    if isinstance(outcomes, OutcomeTable):
        return replace(outcomes, settings=settings).joined(rows, settings.outcome)
    if settings.outcome:
        raise InputError(
            f"The ledger records only who left, and not {settings.outcome!r}. Pass a file with "
            "that outcome too."
        )
    said = "The outcomes are those that the ledger's audits found."
    return MatchedOutcomes(rows, rows.to_series(), outcomes, pl.DataFrame(), 0, said)


def _assigned(part: MatchedOutcomes) -> pl.DataFrame:
    """With "held": each customer's chance of the control group."""
    rows, control = part.rows, pl.col("control")
    # A list of the first release drew one share from all its customers.
    held = control.mean()
    if "assignment_probability" in rows.columns:
        own = pl.col("assignment_probability")
        held = pl.when(control).then(own).otherwise(1 - own)
    horizon = pl.col("horizon") if "horizon" in rows.columns else pl.lit(None)
    kept = "offer", "control", "churn_probability", "clv", "cost", "contact_cost"
    return rows.select(
        *kept,
        id=as_text(part.ids),
        y=part.outcome,
        held=held,
        horizon=horizon.cast(pl.Float64, strict=False),
    )


def _features(
    part: MatchedOutcomes, campaign: ListWithOutcomes, settings: LearnSettings
) -> pl.DataFrame:
    """The listed customers as they were when the list was made."""
    if campaign.features is None:
        return pl.DataFrame()
    header = [" ".join(name.split()) for name in campaign.features.header]
    if (id := id_column(settings.id, header, part.ids.name)) is None:
        raise InputError(
            f"The table in `features=` has no {part.ids.name!r}. Name its id with `id=`."
        )
    table = campaign.features.table(unused=settings.unused, text=[id])
    diagnostics.emit(*(warning.prefixed("In the features: ") for warning in table.warnings))
    frame = by_day(table.frame)
    if CUTOFF in frame.columns:  # prepare wrote it
        days = as_dates([frame[CUTOFF]], None)[0][0]
        made = (
            as_dates([part.rows["date"].cast(pl.String)], None)[0][0]
            if "date" in part.rows.columns
            else days
        )
        last = days.filter(days.dt.offset_by("-1d") <= made.max()).max()
        frame = frame.filter(days == last).drop(OUTCOMES, strict=False)
    try:
        require_unique(frame[id], "the features")
    except InputError as error:
        raise InputError(f"{error} For a history, pass the table that prepare writes.") from error
    places, _ = matched(part.ids, frame[id])
    if lacking := places.null_count():
        raise InputError(
            f"The table in `features=` lacks {counted(lacking, 'listed customer')}, such as "
            f"{listing(part.ids.filter(places.is_null()), 3)}. Pass the file that the list was "
            "planned from. A later export omits the customers who left, and its columns may "
            "already show the offer's effect."
        )
    return frame.drop(id)[places]


def _valued(
    frame: pl.DataFrame,
    rows: pl.DataFrame,
    y: np.ndarray,
    maker: Run | None,
    settings: LearnSettings,
) -> tuple[CustomerModel, list[str], str]:
    """How a later plan will value customers, and which columns it can have."""
    *inputs, id = frame.columns
    if settings.outcome:
        model, said = valued_outcome(frame, settings, id)
        return model, inputs, said
    own_values = own_economics(settings)
    for name in ("margin", "lifetime_months", "discount_rate", "retention"):
        if getattr(own_values, name) != getattr(Assumptions, name):
            diagnostics.uncoded(
                f"`{name}=` has no effect, because customers' lifetime values are taken from the "
                "contact list."
            )
    if maker is not None:
        said = (
            "Customers' lifetime values are taken from the contact list. A later plan will value "
            "customers as the run that made the list does."
        )
        return maker, [*inputs, RISK] if maker.risk.is_known else inputs, said
    economics, learnt = own_values, frame.with_columns(pl.Series(_LABEL, y > 0))
    named = [resolve(name, inputs) for name in (economics.clv, economics.revenue) if name]
    found = named or candidates("clv", inputs) or candidates("revenue", inputs)
    if found and frame[found[0]].dtype.is_numeric() and (whole := frame[found[0]].sum()) > 0:
        worth = ValueScale(float(rows["clv"].sum()) / float(whole), found[0])
        how = (
            f"as {worth.factor:.4g} times their {found[0]!r}, which is the average ratio on the "
            "list"
        )
    else:
        worth, how = ValueScale(1.0, "clv"), "by a column 'clv', which their file must have"
        learnt, inputs = learnt.with_columns(rows["clv"]), inputs or ["churn_probability", "clv"]
    said = "Customers' lifetime values are taken from the contact list."
    diagnostics.uncoded(
        f"The run that made the list was not found, so a plan will value customers {how}. To use "
        "that run's values and churn model, name it with `run=`."
    )
    return scaled_customers({"label": _LABEL, "id": id}, economics, worth, learnt), inputs, said


def _offer(name: str, rows: pl.DataFrame, usual: Payoffs) -> Offer:
    """Work out the offer's terms from the costs on the list."""
    own = (rows["offer"] == name).to_numpy()
    clv, whole, contact = (rows[each].to_numpy()[own] for each in ("clv", "cost", "contact_cost"))
    cost, rate = (
        float(np.median(whole - contact)),
        float(((whole - contact).sum() / clv.sum()).clip(0, 1)),
    )
    fixed = round(float(np.median(contact)), 6)
    for paid in (fixed, None):
        for offer in (
            Offer(name, cost=round(cost, 6), contact_cost=paid),
            Offer(name, offer_rate=round(rate, 6), contact_cost=paid),
        ):
            found = offer_payoffs(offer, usual, None)
            if np.allclose(
                [found.contact[own], found.offer[own]], [contact, whole - contact], 1e-3, ROUNDING
            ):
                return offer
    diagnostics.uncoded(
        f"On the list, the costs of {name!r} are neither one fixed amount nor one share of each "
        "customer's value, so their means are used for everyone. To use its real costs, describe "
        "the offer in `offers=`."
    )
    return Offer(name, cost=float((whole - contact).mean()), contact_cost=float(contact.mean()))
