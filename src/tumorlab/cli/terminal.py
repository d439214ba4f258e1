"""What a person reads while a command runs, and when it ends."""

import time
from typing import TYPE_CHECKING, Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar
from rich.table import Table as RichTable

from tumorlab.common.progress import Message, Progress

if TYPE_CHECKING:
    from tumorlab.reporting.tables import Table

_SECONDS_BETWEEN_LINES = 20
_WIDTH_OF_A_LOG = 160
_GAP = 2


def _console(width: int | None = None) -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(f"! {text}", "yellow")


def show(table: Table) -> None:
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


class Display:
    """Shows the library's events: a step as a bar in a terminal, and in a log as a line now and
    then."""

    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._step = ""
        self._started = self._last_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._stop()

    def __call__(self, event: Progress | Message) -> None:
        if isinstance(event, Message):
            (warn if event.is_warning else say)(event.text)
        elif event.finished:
            self._stop()
            say(f"{event.step}: done in {_duration(time.monotonic() - self._started)}")
        else:
            self._advance(event)

    def _advance(self, event: Progress) -> None:
        now = time.monotonic()
        if self._bar is None or event.step != self._step:
            self._stop()
            self._step, self._started, self._last_line = event.step, now, now
            console = _console()
            columns = TextColumn("{task.description}", markup=False), BarColumn(bar_width=20)
            self._bar = Bar(
                *columns, console=console, transient=True, disable=not console.is_terminal
            )
            self._bar.add_task(event.step, total=None)
            self._bar.start()
        if event.total:
            left = (now - self._started) * (event.total - event.done) / max(event.done, 1)
            left = left if event.seconds_left is None else event.seconds_left
            text = f"{event}, about {_duration(left)} left"
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=event.done, total=event.total, description=text)
            if self._bar.disable and now - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = now
                say(text)

    def _stop(self) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.stop()
        self._bar = None


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
