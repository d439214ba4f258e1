"""The facts that are recorded with a run and its results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tumorlab.cohorts import identity
from tumorlab.cohorts.covariates import find_covariates
from tumorlab.cohorts.loading import LESION_NOTE
from tumorlab.common.files import code_digest, digest
from tumorlab.evaluation.calibration import Calibration
from tumorlab.experiments.design import FEWEST_TO_CHOOSE, Arm, Design
from tumorlab.experiments.split import PARTS
from tumorlab.inputs.prepared import Prepared
from tumorlab.models.own import without_folders
from tumorlab.models.registry import architecture_of
from tumorlab.reporting.commands import repeat_command
from tumorlab.reporting.method_facts import CohortFacts, MethodFacts, PatientFacts
from tumorlab.reporting.methods import methods_of_training
from tumorlab.results.about import CLINICAL, About, PublishedResult, RunFacts
from tumorlab.settings.loading import departures
from tumorlab.training.task import Task


def describe_run(prepared: Prepared, split_key: str) -> RunFacts:
    table, settings = prepared.cohort.table, prepared.settings
    # A path could name a patient.
    public = {
        "data.source": prepared.source_name,
        "data.labels": settings.data.labels and "own table",
        "training.models": list(map(without_folders, settings.training.models)),
    }
    return RunFacts(
        experiment=settings.experiment,
        source=prepared.source_name,
        fingerprint=prepared.fingerprint,
        sketch=identity.cohort_sketch(prepared.audit.cohort.table),
        cohort_images=len(table),
        has_patients=bool((table.patient != "").any()),
        classes=list(prepared.cohort.classes),
        marks=prepared.marks,
        notes=prepared.notes,
        audit=prepared.audit.lines(),
        settings=settings.flat() | public,
        departures=departures(settings),
        split_key=split_key,
        whole_scans=prepared.cohort.is_whole,
        cohort_name=prepared.cohort_name,
        has_sites="site" in prepared.cohort.facts and prepared.cohort.facts.site.nunique() > 1,
        target=prepared.cohort.headers.get("label", ""),
    )


def describe_experiment(design: Design) -> RunFacts:
    return describe_run(design.prepared, design.split_key)


def describe_arm(
    design: Design, arm: Arm, tasks: Sequence[Task], calibrations: Sequence[Calibration]
) -> About:
    run, settings = describe_experiment(design), design.settings
    facts = _method_facts(design, arm, tasks, calibrations)
    notes = sorted({note for each in calibrations for note in each.notes})
    if facts.unchosen:
        notes.append(
            f"In {facts.unchosen} of {facts.folds} folds the last epoch was kept: choosing one "
            f"needs {FEWEST_TO_CHOOSE} validation groups, and 2 of each class."
        )
    learns_from_masks = architecture_of(arm.model).learns_from_masks
    masked = design.units.lesion_slot[design.units.sequence == arm.sequence] >= 0
    if learns_from_masks and masked.any() and not facts.outlines:
        notes.append("It does not outline: there are too few masks for every fold to learn from.")
    as_trained: dict[str, Any] = {
        "notes": [*run.notes, *(f"{arm.name}: {note}" for note in notes)],
        "departures": _departures(design, tasks),
    }
    method = {key: value for key, value in run.settings.items() if key != "training.models"}
    return About(
        **run.model_dump() | as_trained,
        name=arm.name,
        model=without_folders(arm.model),
        sequence=arm.sequence,
        precision=facts.precision,
        configuration=configuration_key(design, arm.name, tasks),
        method_key=digest(arm.model, method, arm.tuning),
        published=_published(design, arm),
        flow=_flow(design, arm),
        methods=methods_of_training(settings, arm.model, facts, arm.tuning),
        command=arm.tuning_command or repeat_command(settings, arm.model),
    )


def describe_clinical(design: Design, network: About) -> About:
    """Of the covariates alone, on the same cases as `network`."""
    own = {"model": CLINICAL, "precision": "float64"}
    return network.model_copy(update=dict(describe_experiment(design)) | own)


def cohort_facts(prepared: Prepared, sequence: str) -> CohortFacts:
    cohort, scans = prepared.cohort, prepared.audit.cohort
    rows = cohort.table[cohort.table.sequence == sequence]
    read = scans.table[scans.table.image.isin(cohort.images_of(rows.index))]
    details = scans.details.loc[read.index]
    counts = read.groupby("sequence")["case"].nunique()
    return CohortFacts(
        cases=len(rows),
        by_class=rows.label.value_counts().reindex(cohort.classes, fill_value=0).to_dict(),
        groups=rows.group.nunique(),
        patients=PatientFacts.of(rows),
        synthetic="synthetic" in prepared.marks,
        whole_scans=cohort.is_whole,
        sequences={str(name): int(count) for name, count in counts.items() if name},
        formats=sorted(set(details.format)),
        rules=sorted(set(read.rule[details.slices_in_scan > 1])),
        has_lone_slices=bool((details.slices_in_scan == 1).any()),
        knows_lesion=LESION_NOTE in cohort.notes,
        masks=int((rows.lesion != "").sum()),
    )


def configuration_key(design: Design, name: str, tasks: Sequence[Task]) -> str:
    """Equal for runs of the same data, split, model and settings."""
    evaluation = design.settings.evaluation.model_dump()
    code = code_digest("evaluation/*.py")
    return digest(design.split_key, name, [task.key for task in tasks], evaluation, code)


def flow_to(prepared: Prepared, sequence: str) -> list[tuple[str, str]]:
    """The steps from files to the images of one sequence."""
    read, used = prepared.audit.cohort, prepared.cohort.table
    used = used[used.sequence == sequence]
    steps = [(f"Files passed over: {why}", str(count)) for why, count in read.passed_over.items()]
    steps.append(("Read", _counted(read.table, prepared.audit.noun)))
    if len(used) < len(read.table):
        steps.append((f"Used ({sequence})" if sequence else "Used", _counted(used, prepared.unit)))
    return steps


def _counted(rows: pd.DataFrame, noun: str) -> str:
    by_class = ", ".join(f"{n} {label}" for label, n in rows.groupby("label").size().items())
    return f"{len(rows)} {noun}s ({by_class}) in {rows.group.nunique()} groups"


def _flow(design: Design, arm: Arm) -> list[tuple[str, str]]:
    steps, table = flow_to(design.prepared, arm.sequence), design.pool.table
    variants = table[(table.sequence == arm.sequence) & (table.variant > 0)]
    if len(variants):
        steps.append(("Oversampled", _counted(variants, "image")))
    return steps + [
        (f"Fold {fold.number}, {part}", _counted(rows, design.prepared.unit))
        for fold in design.folds[: design.settings.split.folds]
        for part in (*PARTS, "unused")
        if len(rows := design.rows(arm, fold, part))
    ]


def _method_facts(
    design: Design, arm: Arm, tasks: Sequence[Task], calibrations: Sequence[Calibration]
) -> MethodFacts:
    training = design.settings.training
    table = design.pool.table[design.pool.table.sequence == arm.sequence]
    images = table[table.variant == 0]
    cohort, external = design.prepared.cohort, design.prepared.external
    covariates = find_covariates(cohort, design.settings.data.covariates or ())
    unchosen = 0
    if training.keep == "best" or training.patience:
        unchosen = sum(not design.can_choose_epoch(arm, fold) for fold in design.folds)
    return MethodFacts(
        cohort=cohort_facts(design.prepared, arm.sequence),
        held_out=cohort_facts(external, arm.sequence) if external else None,
        covariates=[each.header for each in covariates],
        weighs_classes_alike=design.weighs_classes_alike(arm),
        given_test=bool(images.given_split.isin(PARTS[1:]).any()),
        per_class=(len(table) - len(images)) // len(design.prepared.cohort.classes),
        folds=len(design.folds),
        unchosen=unchosen,
        calibrated=sum(bool(each.intercepts) for each in calibrations),
        thresholded=any(each.threshold != 0.5 for each in calibrations),
        precision=tasks[0].blueprint.precision,
        views=tasks[0].views if tasks[0].augmentation.views else None,
        outlines=tasks[0].blueprint.outlines,
        components=tasks[0].blueprint.components,
        layout=design.pool.layout,
    )


def _departures(design: Design, tasks: Sequence[Task]) -> dict[str, tuple[Any, Any]]:
    """As the folds were trained, which a study or a small validation part may have changed."""
    settings = design.settings
    by_fold = []
    for task in tasks:
        augmentation = task.augmentation.model_copy(update={"views": settings.augmentation.views})
        own = settings.model_copy(update={"training": task.training, "augmentation": augmentation})
        by_fold.append((own.flat(), departures(own)))
    found = {}
    for key, (its, _) in {key: pair for _, each in by_fold for key, pair in each.items()}.items():
        values = [used[key] for used, _ in by_fold]
        same = all(value == values[0] for value in values)
        found[key] = (its, values[0] if same else f"by fold: {', '.join(map(str, values))}")
    return found


def _published(design: Design, arm: Arm) -> PublishedResult | None:
    """The paper's figures, which only a real and whole run may stand beside."""
    paper = design.settings.published
    if paper is None or arm.name not in paper.results or set(design.prepared.marks) - {"leaky"}:
        return None
    return PublishedResult(citation=paper.citation, data=paper.data, **paper.results[arm.name])
