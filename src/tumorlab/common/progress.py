"""How the library tells its caller what it is doing. It prints nothing itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Progress:
    """A step that began, moved on or ended. `total` is the most that `done` can reach.
    `seconds_left` is there if the step knows better than its pace so far."""

    step: str
    done: int = 0
    total: int | None = None
    detail: str = ""
    finished: bool = False
    seconds_left: float | None = None

    def __str__(self) -> str:
        detail = "done" if self.finished else self.detail
        return f"{self.step}: {detail}" if detail else self.step


@dataclass(frozen=True)
class Message:
    text: str
    is_warning: bool = False

    def __str__(self) -> str:
        return self.text


Listener = Callable[[Progress | Message], object]


class Advance(Protocol):
    """Takes the steps done, the most that there can be, and a few words on the latest."""

    def __call__(
        self, done: int, total: int, detail: str, seconds_left: float | None = None
    ) -> object: ...


@dataclass(frozen=True)
class Notifier:
    listener: Listener = lambda event: None

    def say(self, text: str) -> None:
        self.listener(Message(text))

    def warn(self, text: str) -> None:
        self.listener(Message(text, is_warning=True))

    @contextmanager
    def step(self, name: str) -> Iterator[Advance]:
        self.listener(Progress(name))
        yield lambda done, total, detail, seconds_left=None: self.listener(
            Progress(name, done, total, detail, seconds_left=seconds_left)
        )
        self.listener(Progress(name, finished=True))


SILENT = Notifier()
