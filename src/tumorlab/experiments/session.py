"""What a command that trains or scores works with, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from tumorlab.cohorts import Cohort
from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.prepared import Prepared
from tumorlab.ownership import check_out, purposes
from tumorlab.reporting.tables import Table
from tumorlab.results.result import Result
from tumorlab.tracking.store import Store
from tumorlab.training.runners import IN_PROCESS, Runner


@dataclass(frozen=True)
class Session:
    """If `anonymous`, the tables in `out` name images by hash, as DVC's outputs must. Models of a
    `side_run` are registered under that word, and so never stand in for a command's main one."""

    store: Store
    notify: Notifier
    runner: Runner = IN_PROCESS
    out: Path | None = None
    anonymous: bool = False
    side_run: str = ""

    @property
    def workspace(self) -> Workspace:
        return self.store.workspace

    def within(self, name: str) -> Self:
        return replace(self, out=self.out and self.out / name)

    def registered_as(self, experiment: str, name: str, marks: Iterable[str]) -> str:
        return "-".join(filter(None, [experiment, name, self.side_run, *marks]))

    def check_out(self, prepared: Prepared, results: Sequence[str] = ()) -> None:
        """Before any training: the place of the report, and of each named result."""
        if self.out:
            check_out(self.out, purposes.SUMMARY, prepared.inputs)
            for name in results:
                check_out(self.out / name, purposes.RESULT, prepared.inputs)


class Written(NamedTuple):
    """A result in its work folder, and the cohort that knows its cases' real names."""

    result: Result
    cohort: Cohort


@dataclass(frozen=True)
class Finished:
    """A result with its predictions under real names, and with where its model is."""

    result: Result
    predictions: pd.DataFrame
    model: Path | str | None
    registered: str | None = None


@dataclass(frozen=True)
class Outcome:
    """`offered` names the results whose models the user might go on with."""

    run_id: str
    finished: dict[str, Finished]
    tables: list[Table]
    offered: Sequence[str] = ()

    @property
    def results(self) -> list[Result]:
        return [each.result for each in self.finished.values()]
