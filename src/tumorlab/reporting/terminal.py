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

# Takes the steps done, the most that there can be, and a few words on the latest.
Advance = Callable[[int, int, str], None]


def _console(width: int | None = None) -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(f"! {text}", "yellow")


def show(table: "Table") -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in table.columns:
        drawn.add_column(column, overflow="fold")
    for row in table.cells:
        drawn.add_row(*row)
    say(f"\n{table.caption}", "bold")
    _console(None if _console().is_terminal else _WIDTH_OF_A_LOG).print(drawn)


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
