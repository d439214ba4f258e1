"""Downloaders draw their own bar with tqdm. This one tells the listener instead."""

import io
from typing import Any

from tqdm import tqdm

from tumorlab.common.progress import Notifier, Progress


def progress_bar(notify: Notifier, step: str) -> Any:
    class Bar(tqdm):
        monitor_interval = 0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            sizes = {key: options[key] for key in ("total", "initial") if key in options}
            super().__init__(file=io.StringIO(), **sizes)

        def display(self, *arguments: Any, **options: Any) -> None:
            if self.n:
                notify.listener(Progress(step, self.n, self.total, f"{self.n / 1e6:.0f} MB"))

    return Bar
