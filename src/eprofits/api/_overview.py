"""The customers and the recurring revenue of a billing export, with no model."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits._frames import frame_in_library_of
from eprofits.api._business import read_business
from eprofits.api._command import command
from eprofits.api._examples import OVERVIEW
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import PageResult, check_page_output
from eprofits.data._export_changes import refuse_changes
from eprofits.data._headers import resolve_column
from eprofits.data.infer._customer_parts import read_by_customer
from eprofits.data.joins._joined_source import open_source
from eprofits.report import _html
from eprofits.report._figure import Figure
from eprofits.report._overview_figures import overview_figures
from eprofits.report._overview_page import overview_brief, overview_details
from eprofits.revenue._overview import BusinessOverview, customer_table, summarise_business
from eprofits.settings._commands import HistorySettings, OverviewSettings
from eprofits.settings._groups import Changes, Columns
from eprofits.settings._history import TimelineOptions
from eprofits.settings._option import field_values


class _ReadingSettings(Changes, HistorySettings):
    """Those of an overview as a history takes them, with no events and no horizon."""


@with_example(OVERVIEW)
@dataclass(frozen=True, repr=False)
class Overview(PageResult):
    """The result of :func:`overview`."""

    _record: BusinessOverview
    _customers: pl.DataFrame = field(kw_only=True)
    _like: Any = field(kw_only=True)  # an empty frame of the library that the customers came in
    _page_name = "An overview"

    @property
    def active_customers(self) -> int:
        """Those with a running subscription that is neither paused, a trial nor a free plan."""
        return self._record.whole.headcount.active_customers

    @property
    def mrr(self) -> float | None:
        """The monthly recurring revenue on the day of the export, if the export has amounts."""
        return self._record.whole.headcount.mrr

    @property
    def customers(self) -> Any:
        """A frame with each customer's id, ``state`` and ``mrr``.

        A dated export adds ``next_renewal``, ``leaves_on`` for those who have given notice, and
        ``left_on`` and ``cause`` for those who have left.
        """
        return frame_in_library_of(_as_text(self._customers), self._like)

    @property
    def figures(self) -> dict[str, Figure]:
        """The figures of the page, by name."""
        return dict(self._figures)

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        brief = replace(self._brief, tables=())
        details = overview_details(self._record)
        return _html.page(brief, self._figures, template="overview.html", details=details)


@with_example(OVERVIEW)
@command(OverviewSettings)
def overview(settings: OverviewSettings) -> Overview:
    """Count the active customers and their monthly recurring revenue, and how both have moved."""
    guard = OutputGuard.from_settings(settings)
    if settings.out is not None:
        check_page_output(Overview, guard, settings.out, settings.force)

    unused = [name for name in settings.unused if name not in settings.segment]
    reading_settings = _reading_settings(settings)
    source = open_source(settings.customers, settings)
    table = read_by_customer(source, reading_settings, unused, prefers_dates=True)
    segments = [resolve_column(name, table.frame.columns) for name in settings.segment]
    reading = read_business(table, reading_settings, segments)
    refuse_changes(reading.faults, settings.accept_changes)
    business = replace(reading.business, currency=settings.currency or reading.business.currency)
    summary = summarise_business(business, list(dict.fromkeys(segments)))

    brief = overview_brief(
        summary,
        choices=[*table.how_joined, *reading.choices],
        why_no_months=reading.why_no_months,
        shows_joining=business.past is None or business.past.shows_joining,
        warnings=diagnostics.emitted_texts(),
    )
    result = Overview(
        _record=summary,
        _brief=brief,
        _figures=overview_figures(summary),
        _customers=customer_table(business),
        _like=frame_in_library_of(pl.DataFrame({"empty": [0]}), settings.customers),
        _guard=guard,
    )
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result


def with_only_ids(business: Overview) -> Overview:
    """All that an update still needs of its customers, who may be many millions."""
    return replace(business, _customers=ids_of(business).to_frame())


def ids_of(business: Overview) -> pl.Series:
    return business._customers.to_series()  # noqa: SLF001


def _as_text(customers: pl.DataFrame) -> pl.DataFrame:
    """Until it is asked for, each state and cause takes one byte."""
    return customers.cast({pl.selectors.enum(): pl.String})


def _reading_settings(settings: OverviewSettings) -> HistorySettings:
    given = field_values(settings, Columns) | field_values(settings, TimelineOptions)
    return _ReadingSettings(
        origins=settings.origins, accept_changes=settings.accept_changes, **given
    )
