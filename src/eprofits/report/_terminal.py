"""Tables in a terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Table

from eprofits._console import plain, printable

if TYPE_CHECKING:
    from eprofits.report._tables import TextTable

_MANY_ROWS = 100  # rich takes a millisecond to lay out each


def show_table(content: "TextTable", many_rows: int = _MANY_ROWS) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 160
    layout: Segments | Table | None = None
    if len(content.rows) > many_rows:
        layout = _unwrapped_table(content, console)
    if layout is None:
        layout = _rich_table(content)
    console.print(plain(content.title, "bold"), layout, crop=False)


def _rich_table(content: "TextTable") -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(content.header):
        # A number that is cut short or folded would be misread, so only names may wrap.
        words = " ".join(row[index] for row in (content.header, *content.rows)).split()
        longest = max(map(len, words), default=0)
        if index == 0:
            table.add_column(plain(heading), overflow="fold", min_width=min(longest, 12))
        else:
            table.add_column(plain(heading), justify="right", overflow="fold", min_width=longest)
    for row in content.rows:
        table.add_row(*map(plain, row))
    return table


def _unwrapped_table(content: "TextTable", console: Console) -> Segments | None:
    """The same table in a fraction of the time, if no cell has to wrap."""
    rows = [[printable(cell) for cell in row] for row in (content.header, *content.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    # Every column but the last is followed by a space.
    spans = [*(width + 1 for width in widths[:-1]), widths[-1]]
    if sum(spans) + len(spans) + 1 > console.width:
        return None
    lines = box.SIMPLE_HEAD.substitute(console.options, safe=console.safe_box)

    def line(row: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        name = row[0] + gaps[0]
        numbers = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        return f" {lines.mid_vertical}".join([name, *numbers])

    body = "".join(f"{lines.mid_left}{line(row)}{lines.mid_right}\n" for row in rows[1:])
    return Segments(
        [
            Segment(f"{lines.get_top(spans)}\n{lines.head_left}"),
            Segment(line(rows[0]), console.get_style("table.header")),
            Segment(f"{lines.head_right}\n{lines.get_row(spans, 'head')}\n"),
            Segment(f"{body}{lines.get_bottom(spans)}\n"),
        ]
    )
