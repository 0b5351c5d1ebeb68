"""The report as one HTML file that needs no network."""

import json
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from eprofits._console import as_flags
from eprofits.report import _study_tables, _tables, _words
from eprofits.report._figure import Figure
from eprofits.study._results import Results


def _render(template: str, results: Results, warnings: Sequence[str], **more: Any) -> str:
    pages = Environment(
        loader=PackageLoader("eprofits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template(template).render(
        verdict=_words.verdict(results),
        tables=[_tables.leaderboard(results), _tables.comparisons(results)],
        warnings=warnings,
        **more,
    )


def fragment(results: Results, warnings: Sequence[str]) -> str:
    """The verdict and the leaderboard, for a notebook."""
    return _render("fragment.html", results, warnings)


def page(
    results: Results,
    figures: dict[str, Figure],
    warnings: Sequence[str],
    statistics: dict[str, Any],
    segments: dict[str, Any],
) -> str:
    return _render(
        "report.html",
        results,
        [as_flags(each) for each in warnings],
        figures=figures,
        plots={name: json.loads(figure.plot.to_json()) for name, figure in figures.items()},
        details=_tables.details(results),
        statistics=list(_study_tables.statistics_tables(results, statistics)),
        segments=list(_study_tables.segment_tables(results, segments)),
        sensitivity=_study_tables.sensitivity_table(results),
        control=_study_tables.control(results),
        assumptions=_words.assumptions(results),
        choices=results.trial.customers.choices,
        excluded=results.trial.excluded,
        plotly=get_plotlyjs(),
    )
