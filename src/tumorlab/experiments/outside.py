"""An outside cohort: the part that a saved model can score, and the facts to record about it."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from tumorlab.auditing.copies import match_signatures
from tumorlab.cohorts import identity
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import digest
from tumorlab.common.words import counted
from tumorlab.experiments.describing import cohort_facts, describe_run, flow_to
from tumorlab.inference.scope import Scope
from tumorlab.inputs.prepared import Prepared
from tumorlab.inputs.stack import Layout
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.commands import evaluate_command
from tumorlab.reporting.methods import methods_of_evaluation
from tumorlab.results.about import About

if TYPE_CHECKING:
    from tumorlab.inference.classifier import Classifier, TrainedOn


def in_sequence(prepared: Prepared, sequence: str) -> Prepared:
    """The rows of the model's own sequence. Another is scored only if the user chose it."""
    sequences = prepared.cohort.table.sequence
    found = sorted(sequences.unique())
    if (own := name_among(found, sequence)) is not None:
        rows = sequences.index[sequences == own]
        return replace(prepared, cohort=prepared.cohort.subset(rows.tolist()))
    if len(found) == 1 and (not sequence or not found[0] or prepared.settings.data.sequences):
        return prepared
    raise InputError(
        f"The model was trained on {sequence or 'one unnamed sequence'}, and the data holds "
        f"{', '.join(found)}. Choose one with --set sequences={found[0]}."
    )


def in_sequences(prepared: Prepared, layout: Layout, scope: Scope) -> Prepared:
    """The cases that have any of a whole-scan model's sequences, under its names for them."""
    cohort, wanted = prepared.cohort, layout.sequences
    if not cohort.is_whole:
        raise InputError(
            "The model learned from whole scans, and this cohort is of chosen slices. Give whole "
            "scans, with no --slices and no 'slices' column."
        )
    found = sorted({name for row in cohort.table.index for name in cohort.examination(row).scans})
    names = {}
    for name, part in zip(wanted, scope.parts, strict=True):
        own = name_among(found, name) if name else None
        if (own := name_among(found, part.sequence) if own is None else own) is not None:
            names[own] = name
    is_unnamed = found == [""] or not (wanted[0] or scope.parts[0].sequence)
    if len(found) == len(wanted) == 1 and (is_unnamed or prepared.settings.data.sequences):
        names = {found[0]: wanted[0]}
    if not names:
        raise InputError(
            f"The model was trained on {', '.join(wanted) or 'one unnamed sequence'}, and the data "
            f"holds {', '.join(found) or 'one unnamed sequence'}. Name them alike, in the files' "
            "names or a table's 'sequence' column, or choose one with --set sequences=NAME."
        )
    renamed = [cohort.examination(row).renamed(names) for row in cohort.table.index]
    rows = [row for row, examination in enumerate(renamed) if examination.scans]
    notes = list(cohort.notes)
    if lacking := len(renamed) - len(rows):
        notes.append(f"Left out: {counted(lacking, 'case')} with none of the model's sequences.")
    cohort = replace(cohort, origins=tuple(renamed), notes=tuple(notes))
    return replace(prepared, cohort=cohort.subset(rows))


def name_among(names: Collection[str], sequence: str) -> str | None:
    """Another hospital may call `t1c` `t1ce`."""
    if sequence in names:
        return sequence
    kind = sequence_in_name(sequence)
    alike = [name for name in names if kind and sequence_in_name(name) == kind]
    return alike[0] if len(alike) == 1 else None


def refuse_overlap(prepared: Prepared, trained_on: TrainedOn, match_patients: bool) -> None:
    whole = prepared.audit.cohort.table
    matches = match_signatures(prepared.audit.signatures, list(trained_on.images.values()))
    seen = {*trained_on.images, *whole.image[[row for row, _ in matches]]}
    table = prepared.cohort.table
    problems = [
        f"{path}: a copy of a training image"
        for row, path in table.path.items()
        if seen.intersection(prepared.cohort.images_of([row]))
    ]
    if match_patients:
        known = set(trained_on.patients)
        tokens = identity.patient_tokens(table.patient, trained_on.salt) if known else {}
        problems[:0] = [f"patient {name}" for name, token in tokens.items() if token in known]
    if problems:
        raise InputError(
            "The model was trained on part of this cohort, so its score would be inflated. Remove "
            "these patients and the patients of these images (if equal IDs are different people, "
            f"add --other-hospital):{listing(problems)}"
        )


def describe_outside(prepared: Prepared, classifier: Classifier, match_patients: bool) -> About:
    run, model = describe_run(prepared, digest("outside", prepared.fingerprint)), classifier.about
    sequence = prepared.cohort.table.sequence.iloc[0]
    # A leak in the model's own split does not reach an outside cohort; its other marks do.
    inherited = [mark for mark in model.marks if mark != "leaky"]
    not_a_training: dict[str, Any] = {
        "experiment": "evaluate",
        "marks": list(dict.fromkeys(run.marks + inherited)),
        "settings": {"data.source": run.source, "trained_as": model.configuration},
        "departures": {},
    }
    return About(
        **run.model_dump() | not_a_training,
        name=model.name,
        model=classifier.blueprint.model,
        sequence=sequence,
        precision=classifier.blueprint.precision,
        configuration=digest(model.configuration, prepared.fingerprint),
        method_key=model.configuration,
        published=None,
        flow=flow_to(prepared, sequence),
        methods=methods_of_evaluation(
            prepared.settings, model.name, cohort_facts(prepared, sequence)
        ),
        covariates=[each.header for each in classifier.covariates],
        command=evaluate_command(prepared.settings, other_hospital=not match_patients),
    )


def rows_to_test(prepared: Prepared) -> pd.DataFrame:
    table = prepared.cohort.table
    return table.assign(row=table.index, variant=0, filters="", fold=1)
