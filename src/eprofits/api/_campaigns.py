"""The campaigns of a ledger."""

import datetime
from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits._money import Money
from eprofits.api._command import command
from eprofits.api._examples import CAMPAIGNS
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import Result
from eprofits.experiment._ledger_audit import ledger_currency, list_campaigns, withdraw_campaign
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger, warn_of_pending
from eprofits.report._ledger_page import campaigns_brief
from eprofits.settings._campaigns import CampaignsSettings


@with_example(CAMPAIGNS)
@dataclass(frozen=True, repr=False)
class Campaigns(Result):
    """The result of :func:`campaigns`."""


@with_example(CAMPAIGNS)
@command(CampaignsSettings)
def campaigns(settings: CampaignsSettings) -> Campaigns:
    """List the campaigns of a ledger, or withdraw one that was never sent."""
    database = Database.from_address(settings.ledger)
    if settings.withdraw is None:
        ledger = Ledger.read(database)
    else:
        with Ledger.locked(database) as ledger:
            ledger = withdraw_campaign(ledger, settings.withdraw)
    warn_of_pending(ledger.pending)
    listed = list_campaigns(ledger, datetime.date.today())
    money = Money(settings.currency or ledger_currency(ledger))
    brief = campaigns_brief(listed, settings.withdraw, diagnostics.emitted_texts(), money)
    return Campaigns(listed, brief, _guard=OutputGuard())
