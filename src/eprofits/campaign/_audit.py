"""What a campaign did: its contacted customers beside its control group."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._inputs import Bools, Floats, InputError, as_numbers, counted, listing
from eprofits._records import Named, Record
from eprofits.campaign._ids import COLUMNS, id_column, matched, require_unique, same_header
from eprofits.io._layout import is_saved_index
from eprofits.io._sinks import as_text
from eprofits.io._sources import Cells
from eprofits.settings._groups import Label
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.tables._roles import (
    Labels,
    candidates,
    find,
    looks_like_account,
    marked,
    resolve,
    without_gaps,
)

_Z = float(ndtri((1 + CONFIDENCE) / 2))
_NUMBERS = ["churn_probability", "clv", "cost", "expected_gain", "contact_cost", "accept_rate"]


class Estimate(Record):
    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(factor * each for each in vars(self).values()))

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent estimates (Newcombe, 1998)."""
        gap = self.estimate - other.estimate
        below = math.hypot(self.estimate - self.low, other.high - other.estimate)
        above = math.hypot(self.high - self.estimate, other.estimate - other.low)
        return Estimate(gap, gap - below, gap + above)


def rate(churned: Bools, weights: Floats | None = None) -> Estimate:
    """Wilson's interval. Unequal weights count as fewer customers (Kish, 1965)."""
    weights = np.ones(len(churned)) if weights is None else weights
    share, size = weights @ churned / weights.sum(), weights.sum() ** 2 / (weights @ weights)
    share, pull = min(float(share), 1.0), _Z**2 / size
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, *(float(share + pull / 2 + each) / (1 + pull) for each in (-half, half)))


def _acceptance(contacted: Bools, control: Bools) -> Estimate | None:
    """One less the ratio of the churn rates, with Katz's interval on counts raised by a half."""
    if not control.any():
        return None
    left = np.array([contacted.sum(), control.sum()]) + 0.5
    sizes = np.array([len(contacted), len(control)]) + 0.5
    ratio, spread = left[0] / sizes[0] / (left[1] / sizes[1]), math.sqrt(sum(1 / left - 1 / sizes))
    share = float(1 - contacted.mean() / control.mean())
    low, high = (float(1 - ratio * math.exp(each * spread)) for each in (_Z, -_Z))
    return Estimate(share, min(low, share), max(high, share))


class Measured(Record):
    contacted: int
    control: int
    churn_contacted: float | None
    churn_control: float | None
    spend: float
    forecast_profit: float
    forecast_churn: float | None
    forecast_accept_rate: float | None
    effect: Estimate | None
    accept_rate: Estimate | None
    incremental_profit: Estimate | None


class Findings(Measured):
    unmatched: list[str]
    unlisted_outcomes: int
    offers: list[Named[Measured]]


def measure(rows: pl.DataFrame) -> Measured:
    """``rows`` are those of a list, with a column ``churned``."""
    contacted, control = rows.filter(~rows["control"]), rows.filter("control")
    y, others = contacted["churned"].to_numpy(), control["churned"].to_numpy()
    risk, clv, cost, gain, contact, accept = (contacted[name].to_numpy() for name in _NUMBERS)
    effect = implied = profit = None
    if len(y) and len(others):
        effect, implied = rate(others).minus(rate(y)), _acceptance(y, others)
        # Left alone, the contacted would have lost the same share of value as the control group.
        at_risk = rate(others, control["clv"].to_numpy()).times(float(clv.sum()))
        stake = clv - (cost - contact)  # a customer who leaves does not take the offer
        lost = rate(y, stake).times(float(stake.sum()))
        profit = at_risk.minus(lost).minus(Estimate(*[float(cost.sum())] * 3))
    return Measured(
        contacted=len(y),
        control=len(others),
        churn_contacted=float(y.mean()) if len(y) else None,
        churn_control=float(others.mean()) if len(others) else None,
        spend=float(np.where(y, contact, cost).sum()),
        forecast_profit=float(gain.sum()),
        forecast_churn=float(risk.mean()) if len(y) else None,
        forecast_accept_rate=float(risk @ accept / risk.sum()) if risk.any() else None,
        effect=effect,
        accept_rate=implied,
        incremental_profit=profit,
    )


def _own_name(header: str) -> str:
    return next(iter(same_header(header, COLUMNS)), header)


def read_list(cells: Cells, warn: Callable[..., None]) -> pl.DataFrame:
    """The id comes first, as in the file."""
    header = {_own_name(name): name.strip() for name in cells.header}
    if missing := [name for name in ("offer", "control", *_NUMBERS) if name not in header]:
        raise InputError(
            f"The contact list has no column {listing(missing)}. Pass the list as plan wrote it, "
            "and then the outcomes."
        )
    if cells.frame.is_empty():
        raise InputError("The contact list holds nobody, so there is nothing to audit.")
    table = cells.table(text=[name for key, name in header.items() if key not in _NUMBERS])
    warn(*(f"In the contact list: {note}" for note in table.notes))
    frame = table.frame.rename(_own_name)
    flags = frame["control"].cast(pl.String).str.to_lowercase()
    if not flags.is_in(["true", "false", "1", "0"]).fill_null(False).all():
        raise InputError("The contact list's 'control' column must be true or false in every row.")
    numbers = [pl.Series(n, as_numbers(f"The list's {n!r}", frame[n], lower=0)) for n in _NUMBERS]
    frame = frame.with_columns(
        *numbers, as_text(frame["offer"]), control=flags.is_in(["true", "1"])
    )
    if (frame["clv"] <= frame["cost"] - frame["contact_cost"]).any():
        raise InputError("The list has offers that cost all of a customer's 'clv'. Was it edited?")
    return frame


def _listed_ids(contacts: pl.DataFrame, theirs: list[str], named: str | None) -> pl.Series:
    """The list may have gained columns on its way through a spreadsheet or a CRM."""
    own = [name for name in contacts.columns if name not in COLUMNS and not is_saved_index(name)]
    shared = [name for name in own if same_header(name, theirs)]
    accounts = list(filter(looks_like_account, own))
    for found in (own, same_header(named, own), candidates("id", shared), shared, accounts):
        if len(found) == 1:
            return contacts[found[0]]
    raise InputError(
        f"The contact list has no sure id column{f' among {listing(own)}' * bool(own)}. Pass the "
        "list as plan wrote it."
    )


def audit(
    contacts: pl.DataFrame, cells: Cells, settings: Label, warn: Callable[..., None]
) -> tuple[Findings, str]:
    """The findings, and how the outcomes were read."""
    table = cells.table(text=cells.header)
    warn(*table.notes)
    frame = table.frame
    ids = _listed_ids(contacts, frame.columns, settings.id)
    id = id_column(settings.id, frame.columns, as_text(pl.Series([ids.name]))[0])
    label = settings.label or find("label", frame.columns)
    if id is None or label is None:
        role = "id" if id is None else "label"
        raise InputError(
            f"The outcomes have no usual {role} column. Name one of {listing(frame.columns, 40)} "
            f"with `{role}=`."
        )
    require_unique(as_text(ids), "the contact list")
    require_unique(as_text(frame[id]), "the outcomes")
    outcome = without_gaps(frame[resolve(label, frame.columns)], settings.churned)
    left = Labels().left(outcome, settings.churned)
    churned = pl.Series(left).set(outcome.is_null(), None)
    places, loosely = matched(ids, frame[id])
    joined = contacts.with_columns(churned=churned.gather(places))
    lost, known = joined.filter(joined["churned"].is_null()), joined.drop_nulls("churned")
    if known.is_empty():
        raise InputError(
            f"No listed id, such as {listing(ids[:3])}, has an outcome. The outcomes' {id!r} has "
            f"{listing(frame[id][:3])}. Name the matching column with `id=`."
        )
    if len(lost) and known["churned"].n_unique() == 1:
        raise InputError(
            f"Every listed customer with an outcome {'left' if known['churned'][0] else 'stayed'}, "
            f"and {len(lost):,} have none. Give {outcome.name!r} for churners and stayers alike."
        )
    if settings.id is None and not same_header(ids.name, [id]):
        warn(f"The list's {ids.name!r} was matched with {id!r}. If that is another id, set `id=`.")
    if loosely:
        warn(f"{counted(loosely, 'id')} matched only without their case or leading zeros.")
    if len(lost):
        warn(
            f"No outcome was found for {counted(len(lost), 'listed customer')} "
            f"({lost['control'].sum():,} of them in the control group): "
            f"{listing(lost[ids.name], 5)}. They are left out. If churners vanish from the export, "
            "add them back, or the effect is misjudged."
        )
    offers = [Named(e["offer"][0], measure(e)) for e in known.sort("offer").partition_by("offer")]
    unmatched, others = as_text(lost[ids.name]).to_list(), len(frame) - places.count()
    found = Findings(
        **vars(measure(known)), unmatched=unmatched, unlisted_outcomes=others, offers=offers
    )
    if found.control and found.forecast_churn is not None:
        seen = rate(known.filter("control")["churned"].to_numpy())
        if abs(seen.estimate - found.forecast_churn) > 0.8 * (seen.high - seen.low):
            warn(
                f"The control group churned at {seen.estimate:.1%}, where the plan expected "
                f"{found.forecast_churn:.1%}. If the outcomes cover another period than the "
                "forecast did, plan with `horizon=`."
            )
    return found, f"Outcomes were matched on {id!r}. {marked(outcome, left)}"
