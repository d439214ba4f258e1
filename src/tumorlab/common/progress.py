"""How the library tells its caller what it is doing. It prints nothing itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """A step that began, moved on or ended. `total` is the most that `done` can reach."""

    step: str
    done: int = 0
    total: int | None = None
    detail: str = ""
    finished: bool = False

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
# Takes the steps done, the most that there can be, and a few words on the latest.
Advance = Callable[[int, int, str], object]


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
        yield lambda done, total, detail: self.listener(Progress(name, done, total, detail))
        self.listener(Progress(name, finished=True))


SILENT = Notifier()
