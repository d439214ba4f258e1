"""What the functions return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tumorlab.common.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

    from tumorlab.experiments.session import Finished, Outcome
    from tumorlab.reporting.tables import Table


@dataclass(frozen=True, eq=False)
class Result:
    """One model's test results.

    Attributes:
        metrics: As in metrics.json: `accuracy`, `roc_auc`, their `intervals`, `patient_level`...
        predictions: A row per test case: path, label, predicted, p_CLASS, fold and patient.
        history: A row per fold and epoch.
        model: What `predict` and `evaluate` take: the saved model's folder, or else its URI. None
            for `clinical`, which reads no images.
        registered: Its URI in MLflow's registry, if this call registered it.
        marks: Words that must stand beside its figures, such as `synthetic` or `leaky`.
        notes: Sentences that qualify them.
        methods: Paragraphs for a paper.
    """

    name: str
    metrics: Mapping[str, Any] = field(repr=False)
    predictions: "pd.DataFrame" = field(repr=False)
    history: "pd.DataFrame" = field(repr=False)
    model: Path | str | None
    registered: str | None
    marks: Sequence[str]
    notes: Sequence[str] = field(repr=False)
    methods: str = field(repr=False)

    @classmethod
    def of(cls, finished: "Finished") -> Self:
        result = finished.result
        return cls(
            result.name,
            result.metrics,
            finished.predictions,
            result.history.reset_index(drop=True),
            finished.model,
            finished.registered,
            result.marks,
            result.about.notes,
            result.about.methods,
        )


@dataclass(frozen=True, eq=False)
class Run:
    """A training or an evaluation. A notebook shows its tables and notes.

    Attributes:
        id: The MLflow run.
        results: By name, such as `dinov2`, `t1-orbital-cnn`, or `mine` for mine.py.
        best: The result with the lowest validation loss, or the only one.
        tables: What the command prints. Each has a `caption`, and its cells as `frame`.
        findings: What was found, in sentences.
        report: The page in `out`, if that was given.
    """

    id: str
    experiment: str
    results: Mapping[str, Result]
    best: Result = field(repr=False)
    tables: Sequence["Table"] = field(repr=False)
    findings: Sequence[str] = field(repr=False)
    report: Path | None

    @classmethod
    def of(cls, outcome: "Outcome", out: Path | None) -> Self:
        from tumorlab.reporting.findings import findings
        from tumorlab.results.collecting import main_family

        results = {name: Result.of(each) for name, each in outcome.finished.items()}
        losses = {name: outcome.finished[name].result.validation_loss for name in outcome.offered}
        best = results[min(losses, key=losses.__getitem__, default=next(iter(results)))]
        report = out and out / "report.html"
        experiment = outcome.results[0].about.experiment
        found = findings(main_family(outcome.results))
        return cls(outcome.run_id, experiment, results, best, outcome.tables, found, report)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for each in self.results.values() for note in each.notes))

    def _repr_html_(self) -> str:
        from html import escape

        tables = [f"<p>{escape(t.caption)}</p>{t.frame.to_html(index=False)}" for t in self.tables]
        notes = [f"<p><b>!</b> {escape(note)}</p>" for note in self.notes]
        return "".join([f"<p>{escape(' '.join(self.findings))}</p>", *tables, *notes])


@dataclass(frozen=True, eq=False)
class Audit:
    """What an audit found.

    Attributes:
        findings, warnings: In sentences.
        table: A row per slice, as in cohort.csv.
        summary: Counts and scores, as in audit.json.
        page: The same with pictures.
    """

    findings: Sequence[str]
    warnings: Sequence[str]
    table: "pd.DataFrame" = field(repr=False)
    summary: Mapping[str, Any] = field(repr=False)
    page: Path


@dataclass(frozen=True, eq=False)
class Predictions:
    """All that `predict` finds.

    Attributes:
        slices, patients: As in predictions.csv and patients.csv, which are in `folder`.
        unreadable: Each file that has no row, with the cause.
        by_case: Whether the model answers for patients, and not for slices.
    """

    slices: "pd.DataFrame" = field(repr=False)
    patients: "pd.DataFrame" = field(repr=False)
    folder: Path
    unreadable: Sequence[str]
    by_case: bool

    def raise_if_unreadable(self) -> None:
        if self.unreadable:
            lines = listing(self.unreadable)
            raise InputError(f"These files could not be read, and have no row:{lines}")
