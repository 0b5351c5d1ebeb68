"""Tables in a terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from eprofits._console import plain

if TYPE_CHECKING:
    from eprofits.report._tables import TextTable


def show_table(content: "TextTable") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(content.header):
        # A number that is cut short or folded would be misread, so only names may wrap.
        words = " ".join(row[index] for row in (content.header, *content.rows)).split()
        longest = max(map(len, words), default=0)
        least = longest if index else min(longest, 12)
        table.add_column(
            plain(heading), justify="right" if index else "left", overflow="fold", min_width=least
        )
    for row in content.rows:
        table.add_row(*map(plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(plain(content.title, "bold"), table, crop=False)
