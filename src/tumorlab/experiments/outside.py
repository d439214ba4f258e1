"""An outside cohort: the part that a saved model can score, and the facts to record about it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from tumorlab.auditing.copies import match_signatures
from tumorlab.cohorts import identity
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import digest
from tumorlab.experiments.describing import describe_run, flow_to
from tumorlab.inference.classifier import Classifier, TrainedOn
from tumorlab.inputs.prepared import Prepared
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.methods import PatientFacts, evaluate_command, evaluation_sentences
from tumorlab.results.about import About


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
        f"{path}: a copy of a training image" for path in table.path[table.image.isin(seen)]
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
        methods=f"A saved model ({model.name}) was scored, unchanged, on an outside cohort of "
        f"{run.cohort_images} slices, none a copy of its training images. "
        + evaluation_sentences(PatientFacts.of(prepared.cohort.table)),
        command=evaluate_command(prepared.settings, other_hospital=not match_patients),
    )
