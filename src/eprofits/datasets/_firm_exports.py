"""The files that a simulated firm would export, with only what it knew on that day."""

import numpy as np
import polars as pl

from eprofits.datasets._simulated_business import NEVER, Ints, as_dates, serial_ids
from eprofits.datasets._simulated_firm import Firm

_DAILY_LOGINS = 0.12  # of an account in usual health


def contract_rows(firm: Firm) -> pl.DataFrame:
    """A row for each term, also one that is signed and yet to begin. A monthly payer has one row.

    A running term ends in the future, and a monthly payer's end is blank until they give notice.
    """
    dates = firm.anniversaries
    term = firm.accounts.term
    last_day = np.minimum(dates.end_day - 1, firm.today)[:, None]
    starts_term = dates.ends_term & (term > 1)[:, None]
    starts_term[:, 0] = True
    signed_day = np.minimum(dates.day, dates.signed_day)
    is_void = (dates.day >= dates.end_day[:, None]) & (dates.end_day <= firm.today)[:, None]
    account, month = np.nonzero(starts_term & (signed_day <= last_day) & ~is_void)

    start = dates.day[account, month]
    term_end = np.where(term[account] > 1, dates.day[account, month + term[account]], NEVER)
    end = np.minimum(term_end, _known_end(firm)[account])
    is_last = np.append(np.diff(account) != 0, True)
    status = np.where(is_last | (end > firm.today), _status(firm)[account], "renewed")
    return pl.DataFrame(
        {
            "contract_id": firm.accounts.ids.gather(account) + "-" + pl.Series(month).cast(str),
            "account_id": firm.accounts.ids.gather(account),
            "signed_date": as_dates(signed_day[account, month]),
            "start_date": as_dates(start),
            "end_date": as_dates(np.maximum(end, start)),
            "notice_date": as_dates(np.where(is_last, firm.notice_day[account], NEVER)),
            "status": np.where(start > firm.today, "future", status),
            **_terms(firm)[account].to_dict(),
        }
    )


def account_rows(firm: Firm) -> pl.DataFrame:
    """A row for each account. `contract_end` moves on as soon as a renewal is signed."""
    start = firm.anniversaries.day[:, 0]
    return pl.DataFrame(
        {
            "account_id": firm.accounts.ids,
            "start_date": as_dates(start),
            "churn_date": as_dates(_known_end(firm)),
            "contract_end": as_dates(firm.contract_end),
            "notice_date": as_dates(firm.notice_day),
            "status": _status(firm),
            **_terms(firm).to_dict(),
        }
    ).filter(start <= firm.today)


def invoice_rows(firm: Firm) -> pl.DataFrame:
    """A row for each attempt to collect an invoice, which covers a month or a prepaid term.

    An invoice that failed and was then paid has a failed row, and a paid row with a later date.
    """
    dates = firm.anniversaries
    covered = np.where(firm.accounts.prepaid, firm.accounts.term, 1)
    is_billed = np.arange(dates.day.shape[1]) % covered[:, None] == 0
    last_day = np.minimum(dates.end_day - 1, firm.today)[:, None]
    account, month = np.nonzero(is_billed & (dates.day <= last_day))
    paid_day = dates.paid_day[account, month]
    invoices = pl.DataFrame(
        {
            "account_id": firm.accounts.ids.gather(account),
            "invoice_date": as_dates(dates.day[account, month]),
            "period_start": as_dates(dates.day[account, month]),
            "period_end": as_dates(dates.day[account, month + covered[account]]),
            "amount": (firm.accounts.revenue * covered)[account].round(2),
            "status": "failed",
            **firm.accounts.columns[account].to_dict(),
        }
    )
    failed = invoices.filter(dates.fails[account, month])
    paid = invoices.with_columns(invoice_date=as_dates(paid_day), status=pl.lit("paid"))
    attempts = pl.concat([failed, paid.filter(paid_day <= firm.today)])
    attempts = attempts.sort("invoice_date", "account_id")
    return attempts.insert_column(0, serial_ids("I", len(attempts)).alias("invoice_id"))


def login_rows(firm: Firm) -> pl.DataFrame:
    """A row for each login. Healthy accounts log in more, which is a signal if health matters."""
    rng = np.random.default_rng([firm.seed, 1])
    dates = firm.anniversaries
    start = dates.day[:, 0]
    # They are drawn for the same days whatever the day of the export, so that exports agree.
    end = np.minimum(dates.end_day, start.max() + 1)
    counts = rng.poisson(_DAILY_LOGINS * np.exp(0.8 * firm.accounts.health) * (end - start))
    account = np.repeat(np.arange(len(start)), counts)
    days = rng.integers(start[account], end[account])
    logins = pl.DataFrame({"account_id": firm.accounts.ids.gather(account), "date": as_dates(days)})
    return logins.filter(days <= firm.today).sort("date", maintain_order=True)


def _terms(firm: Firm) -> pl.DataFrame:
    accounts = firm.accounts
    return pl.DataFrame(
        {
            "term_months": accounts.term,
            "billing": np.where(accounts.prepaid, "Prepaid", "In instalments"),
            "mrr": accounts.revenue,
            **accounts.columns.to_dict(),
        }
    )


def _known_end(firm: Firm) -> Ints:
    """The day on which each account left, or for which it has given notice."""
    dates = firm.anniversaries
    announced = np.where(dates.notice_day <= firm.today, dates.day, NEVER).min(axis=1)
    return np.where(dates.end_day <= firm.today, dates.end_day, announced)


def _status(firm: Firm) -> np.typing.NDArray[np.str_]:
    dates = firm.anniversaries
    has_left = dates.end_day <= firm.today
    chose_to = (dates.leaves & (dates.day == dates.end_day[:, None])).any(axis=1)
    return np.select(
        [has_left & chose_to, has_left, firm.notice_day != NEVER, firm.is_past_due],
        ["cancelled", "unpaid", "non_renewing", "past_due"],
        default="active",
    )
