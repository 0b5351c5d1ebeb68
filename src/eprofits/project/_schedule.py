"""Which month an update is for, and whether that month's campaign is still to be planned.

A month is the export's, so that past exports can be played in any month. But an export that is
made early on the 1st ends on the 31st, or on the 1st if someone joined that night. So one whose
day was guessed, and is only just past, belongs to the month on the clock.
"""

import datetime
from dataclasses import dataclass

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
    stated_day: datetime.date | None  # which is later than the export's for monthly snapshots
    today: datetime.date
    every: int  # months
    last: LastCampaign | None

    @property
    def month(self) -> int:
        """That of the campaign which is current, or is to be planned now."""
        month = guessed_month(self.day, self.today)
        if self.stated_day is not None:
            month = _month(self.stated_day)
        if self.last is None:
            return month
        # The last campaign came from an export of the month before it, and so may this one.
        if self.day >= horizon_end(self.last.day, self.every):
            month = max(month, min(self.last.month + self.every, _month(self._now)))
        if self.day <= self.last.day or month < self.last.month + self.every:
            return self.last.month
        return month

    @property
    def is_due(self) -> bool:
        return self.last is None or self.month > self.last.month

    @property
    def _now(self) -> datetime.date:
        return self.stated_day or self.today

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
        if not self._is_stale(last):
            return None
        return Diagnostic(
            "stale-export",
            f"The campaign of {month_name(_month(self._now))} is due, but the export is still as "
            f"of {self.day}. A new list would hold customers who have left since, so nothing was "
            f"written. Do not send the list of campaign {last.number} again.",
            hint=("Refresh the export.", "To work on an earlier day, give it in `as_of=`."),
        )

    def _is_stale(self, last: LastCampaign) -> bool:
        if self.stated_day is not None:
            return not self.is_due and _month(self.stated_day) >= last.month + self.every
        if self.is_due:  # it has been refreshed, but may have fallen far behind the clock since
            usual_delay = last.planned_on - last.day
            return (self.today - self.day - usual_delay).days > _MONTH_DAYS
        due_month = max(last.month, _month(last.planned_on)) + self.every
        is_retry = (self.today - last.planned_on).days <= _FRESH_DAYS
        return _month(self.today) >= due_month and not is_retry


def guessed_month(day: datetime.date, today: datetime.date) -> int:
    """That of an export whose records end on this day."""
    is_fresh = 0 <= (today - day).days <= _FRESH_DAYS
    return _month(today if is_fresh else day)


def _month(date: datetime.date) -> int:
    return month_of(day_of(date))
