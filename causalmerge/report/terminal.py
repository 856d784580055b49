"""Sections and progress bars on a terminal. Text is never read as markup."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Literal

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from causalmerge import progress
from causalmerge.report.sections import Section

PIPE_WIDTH = 120
_NUMBER = re.compile(r"[-<>]?[\d,.]+(e[-+]\d+)?%?|")


def show(title: str, subtitle: str, sections: Iterable[Section], rest: str, file: IO[str] | None = None) -> None:
    """`rest` says where the rows that were left out can be found."""
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    cut = False
    with console.capture() as capture:
        console.print(Text.assemble((f"{title}:", "bold"), " ", subtitle))
        for section in sections:
            console.print(Text(f"\n{section.title}", "bold cyan"))
            console.print(Padding(_table(section), (0, 0, 0, 2), expand=False))
            for remark in filter(None, (section.left_out and f"... and {section.left_out:,} more", section.note)):
                console.print(Padding(Text(str(remark), "dim"), (0, 0, 0, 2), expand=False))
            cut = cut or section.left_out > 0
        if cut:
            console.print(Text(f"\n{rest}", "dim"))
    console.file.write("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))


def _table(section: Section) -> Table:
    table = Table(box=None, pad_edge=False, show_header=bool(section.header), header_style="italic dim")
    for column in range(max(map(len, section.rows), default=0)):
        numeric = section.header and all(_NUMBER.fullmatch(row[column]) for row in section.rows)
        justify: Literal["left", "right"] = "right" if numeric else "left"
        table.add_column(Text(section.header[column] if section.header else ""), justify=justify, overflow="fold")
    for row in section.rows:
        table.add_row(*map(Text, row))
    return table


@contextmanager
def progress_bars() -> Iterator[None]:
    """Inside, long work shows as bars on standard error. They vanish when it is done."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5)

    @contextmanager
    def bar(label: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(label, total=total)
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)

    with bars, progress.shown_by(bar):
        yield
