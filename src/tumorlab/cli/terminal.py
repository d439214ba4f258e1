"""What a person reads while a command runs, and when it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table as RichTable

if TYPE_CHECKING:
    from tumorlab.reporting.tables import Table

_SECONDS_BETWEEN_LINES = 20
_WIDTH_OF_A_LOG = 160
_GAP = 2

# Takes the steps done, the most that there can be, and a few words on the latest.
Advance = Callable[[int, int, str], None]


def _console(width: int | None = None) -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(f"! {text}", "yellow")


def show(table: "Table") -> None:
    """Columns that do not fit go to a further panel, so that no figure is broken over lines."""
    console = _console(None if _console().is_terminal else _WIDTH_OF_A_LOG)
    first, *others = (column for column in table.columns if column not in table.details)
    widths = {
        column: max(
            len(text) for text in (*column.split(), *(r.get(column, "") for r in table.rows))
        )
        for column in table.columns
    }
    widths[first] = min(widths[first], console.width * 2 // 5)
    panels = [[first]]
    for column in others:
        needed = sum(widths[each] + _GAP for each in panels[-1]) + widths[column]
        if needed > console.width and len(panels[-1]) > 1:
            panels.append([first])
        panels[-1].append(column)
    say(f"\n{table.caption}", "bold")
    for panel in panels:
        drawn = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
        )
        for column in panel:
            drawn.add_column(column, overflow="fold", max_width=widths[column])
        for row in table.rows:
            drawn.add_row(*(row.get(column, "") for column in panel))
        console.print(drawn)


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    """A bar in a terminal; in a log, a line now and then."""
    console = _console()
    columns = TextColumn("{task.description}", markup=False), BarColumn(bar_width=20)
    started = last_line = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=None)

        def advance(done: int, most: int, latest: str) -> None:
            nonlocal last_line
            now = time.monotonic()
            left = (now - started) * (most - done) / max(done, 1)
            text = f"{label}: {latest}, up to {_duration(left)} left"
            bar.update(task, completed=done, total=most, description=text)
            if not console.is_terminal and now - last_line > _SECONDS_BETWEEN_LINES:
                last_line = now
                say(text)

        yield advance
    say(f"{label}: done in {_duration(time.monotonic() - started)}")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
