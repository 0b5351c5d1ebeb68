"""The page of the business: the overview, and the revenue that is at risk."""

import re

from eprofits._text import counted, months_text
from eprofits.report._brief import Answer
from eprofits.report._overview_page import HEADCOUNT_QUESTIONS, NOT_KNOWN, overview_details
from eprofits.report.site._programme import Page, Programme, day_in_words


def revenue_page(programme: Programme) -> Page:
    overview = programme.overview
    brief = overview.brief
    # The headline has the customers and the MRR, and an answer without a figure is left out.
    answers = [
        answer
        for answer in brief.answers
        if answer.question not in HEADCOUNT_QUESTIONS and _has_figure(answer)
    ]
    return Page(
        headline=_headline(programme),
        cautions=[str(caution) for caution in brief.cautions],
        answers=[*_at_risk(programme), *answers],
        figures=overview.figures,
        details=overview_details(overview.record),
        notes={"The figures in words": [str(paragraph) for paragraph in brief.verdict[1:]]},
    )


def _has_figure(answer: Answer) -> bool:
    return answer.short != NOT_KNOWN and re.search(r"\d", answer.short + answer.note) is not None


def _headline(programme: Programme) -> str:
    headcount = programme.overview.record.whole.headcount
    if headcount.mrr is None or headcount.active_customers < 2:
        return programme.overview.brief.headline
    return (
        f"{headcount.active_customers:,} active customers bring in "
        f"{programme.money(headcount.mrr)} of monthly recurring revenue (MRR)."
    )


def _at_risk(programme: Programme) -> list[Answer]:
    plan = programme.plan
    if plan is None:
        return []
    leavers = counted(round(plan.expected_churners), "customer")
    period = f"within {months_text(plan.horizon)} of {day_in_words(plan.as_of or programme.as_of)}"
    question = f"At risk within {months_text(plan.horizon)}"
    if plan.mrr_at_risk is None:
        return [Answer(question, leavers, f"The model expects so many to leave {period}.")]
    note = f"The model expects {leavers} to leave {period}, if left alone."
    return [Answer(question, f"{programme.money(plan.mrr_at_risk)} of MRR", note)]
