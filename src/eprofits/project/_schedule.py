"""Which month an update is for, and whether that month's campaign is still to be planned.

A month is the export's, so that past exports can be played in any month. But an export that is
made early on the 1st ends on the 31st, or on the 1st if someone joined that night. So one whose
day was guessed, and is only just past, belongs to the month on the clock.
"""

import datetime
from dataclasses import dataclass

from eprofits._text import counted
from eprofits.data._calendar import day_of, horizon_end, month_name, month_of
from eprofits.diagnostics import Diagnostic

_FRESH_DAYS = 3  # a long weekend
_MONTH_DAYS = 31


@dataclass(frozen=True, kw_only=True)
class LastCampaign:
    number: int
    month: int  # that it was the campaign of
    day: datetime.date  # of its export
    planned_on: datetime.date  # by the clock


@dataclass(frozen=True, kw_only=True)
class Schedule:
    day: datetime.date  # of the export
    is_day_stated: bool
    today: datetime.date
    every: int  # months
    last: LastCampaign | None

    @property
    def month(self) -> int:
        """That of the campaign which is current, or is to be planned now."""
        month = _month(self.day) if self.is_day_stated else guessed_month(self.day, self.today)
        if self.last is None:
            return month
        # The last campaign came from an export of the month before it, and so may this one.
        if self.day >= horizon_end(self.last.day, self.every):
            month = max(month, min(self.last.month + self.every, _month(self.today)))
        if self.day <= self.last.day or month < self.last.month + self.every:
            return self.last.month
        return month

    @property
    def is_due(self) -> bool:
        return self.last is None or self.month > self.last.month

    @property
    def fault(self) -> Diagnostic | None:
        """Why the export can give neither a new list nor the current one."""
        last = self.last
        if last is None:
            return None
        if _month(self.day) < _month(last.day) and (last.day - self.day).days > _FRESH_DAYS:
            return Diagnostic(
                "export-before-campaign",
                f"The export is as of {self.day}, but campaign {last.number} was planned as of "
                f"{last.day}. A project only goes forward, so nothing was written.",
                hint=("Put the latest export in place.", "If you set `as_of=`, move it on."),
            )
        if self.is_day_stated or not self._is_stale(last):
            return None
        return Diagnostic(
            "stale-export",
            f"The campaign of {month_name(_month(self.today))} is due, but the export's records "
            f"end on {self.day}, {counted((self.today - self.day).days, 'day')} ago. Its list "
            "would hold customers who have left since, so nothing was written. Do not send the "
            f"list of campaign {last.number} again.",
            hint=("Refresh the export.", "If the export is right, give its day in `as_of=`."),
        )

    def _is_stale(self, last: LastCampaign) -> bool:
        if self.is_due:  # it has been refreshed, but has fallen further behind the clock
            return (self.today - self.day - (last.planned_on - last.day)).days > _MONTH_DAYS
        is_due_by_clock = (
            _month(self.today) >= max(last.month, _month(last.planned_on)) + self.every
        )
        return is_due_by_clock and (self.today - last.planned_on).days > _FRESH_DAYS


def guessed_month(day: datetime.date, today: datetime.date) -> int:
    """That of an export whose records end on this day."""
    is_fresh = 0 <= (today - day).days <= _FRESH_DAYS
    return _month(today if is_fresh else day)


def _month(date: datetime.date) -> int:
    return month_of(day_of(date))
