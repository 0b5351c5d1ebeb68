"""Each shape gives the same figures when a spreadsheet or another locale has saved it."""

import polars as pl
import pytest
from billing_exports import LAYOUTS
from subscribers import AS_OF, RATES, simulate
from test_every_layout import assert_history_is_true

from eprofits import overview
from messages import refused


def export_of(name):
    subscriptions = simulate(2, customers=50, facts=LAYOUTS[name].facts)
    export, _ = LAYOUTS[name].tables(subscriptions)
    return subscriptions, export


def with_flags(export, true, false):
    return export.with_columns(pl.col(pl.Boolean).replace_strict({True: true, False: false}))


def in_german(export, file):
    export = with_flags(export, "WAHR", "FALSCH")
    export.write_csv(file, separator=";", decimal_comma=True, date_format="%d.%m.%Y")


def in_british(export, file):
    export = with_flags(export, "TRUE", "FALSE")
    export.write_csv(file, date_format="%d/%m/%Y", include_bom=True, line_terminator="\r\n")


def with_percent_signs(export, file):
    export.with_columns(pl.col("^.*percent_off$").cast(pl.String) + "%").write_csv(file)


def as_workbook(export, file):
    export.write_excel(file)


@pytest.mark.parametrize(
    ("name", "save", "suffix"),
    [
        ("versions", in_british, "csv"),
        ("invoices", in_german, "csv"),
        ("invoice lines", as_workbook, "xlsx"),
        ("payments with plans", in_british, "csv"),
        ("changes of plan", in_german, "csv"),
        ("Stripe", as_workbook, "xlsx"),
        ("Stripe", with_percent_signs, "csv"),
        ("Chargebee", in_german, "csv"),
    ],
)
def test_the_figures_stay_true(name, save, suffix, tmp_path):
    subscriptions, export = export_of(name)
    file = tmp_path / f"export.{suffix}"
    save(export, file)
    assert_history_is_true(overview(file, exchange_rates=RATES, as_of=AS_OF), subscriptions)


@pytest.mark.parametrize(
    ("columns", "digits"), [(["start_date", "ended_at"], 1), (["ended_at"], 5), (["trial_end"], 2)]
)
def test_unix_times_that_a_spreadsheet_rounded_are_refused(columns, digits, tmp_path):
    _, export = export_of("Stripe")
    rounded = [
        pl.Series(name, [time and f"{time:.{digits}E}" for time in export[name]])
        for name in columns
    ]
    export.with_columns(rounded).write_csv(tmp_path / "export.csv")
    with refused("rounded-unix-times", columns[0]):
        overview(tmp_path / "export.csv", exchange_rates=RATES, as_of=AS_OF)
