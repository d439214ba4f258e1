"""`predict`: a saved model on files that have no labels."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tumorlab.cohorts.entries import some
from tumorlab.cohorts.found_masks import set_masks_apart
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.predicting.covariates import Known
from tumorlab.predicting.patients import pick_scans
from tumorlab.predicting.request import Request
from tumorlab.reading import Found, find_scans
from tumorlab.reading.archives import is_archive, unpacking
from tumorlab.tracking.locating import locate_classifier

if TYPE_CHECKING:
    from tumorlab.inference.classifier import Classifier
    from tumorlab.inference.combined import Combined


def predict(
    model: str,
    inputs: Sequence[Path],
    out: Path | None,
    workspace: Workspace,
    notify: Notifier,
    *,
    explain: bool,
    outline: bool,
    sequence: str | None,
    covariates: Mapping[str, Any] | str | None,
    table: Path | None,
) -> tuple[pd.DataFrame, pd.DataFrame, Path, list[str], bool]:
    """The rows of the slices and of the patients, their folder, the unreadable files, and whether
    the model answers by case."""
    folder = locate_classifier(model, workspace)
    with ExitStack() as stack:
        unpacked = stack.enter_context(unpacking(workspace))
        found = find_scans([unpacked.add(path) if is_archive(path) else path for path in inputs])
        problems = [f"{path}: {cause}" for path, cause in found.problems.items()]
        if not found.scans:
            raise InputError(f"There is no image to predict{found.reasons}.{listing(problems)}")
        target = out or workspace.local("predictions")
        # The default place is hidden, so it is never read, even where it lies inside an input.
        read = [*inputs, folder.parents[1], *filter(None, [table])]
        check_out(target, purposes.PREDICTIONS, read if out else [])

        from tumorlab.inference.combined import Combined
        from tumorlab.inference.saving import load_model
        from tumorlab.inference.uploads import answers_by_case

        loaded = load_model(folder)
        parts = list(loaded.parts.values()) if isinstance(loaded, Combined) else [loaded]
        if outline and not all(part.blueprint.outlines for part in parts):
            raise InputError(
                "This model cannot outline, because it did not learn that from masks. Train dinov2 "
                "on a cohort in which some cases have masks, or leave --outline out."
            )
        paths = {scan: unpacked.as_given(scan.name.as_posix()) for scan in found.scans}
        known = Known.of(parts[0].covariates, paths, covariates, table)
        draft = stack.enter_context(publishing(target, purposes.PREDICTIONS))
        request = Request(
            set(inputs), draft, explain, outline, sequence, notify, unpacked, problems, known
        )
        slices, patients = _tables(loaded, found, request)
        if patients.empty:
            raise InputError(f"These files could not be read, and have no row:{listing(problems)}")
        answered = set(slices.scan)
        for rows in (slices, patients):
            for column in rows.columns.intersection(["path", "scan", "case", "key_slices"]):
                rows[column] = rows[column].map(unpacked.as_given, na_action="ignore")
        if "explanation" in slices:
            slices["explanation"] = slices.explanation.map(
                lambda name: str(target / name), na_action="ignore"
            )
        by_case = answers_by_case(loaded)
        slices = slices if by_case else slices.drop(columns="case")
        write_csv(draft / "predictions.csv", slices)
        write_csv(draft / "patients.csv", patients)
    for reason, count in found.passed_over.items():
        notify.say(f"Passed over: {reason} ({count})")
    for scan in found.scans:
        if scan.gaps and scan.title in answered:
            gaps = some(map(str, scan.gaps))
            notify.warn(f"Slices are missing from {unpacked.as_given(scan.title)}: {gaps}.")
    for header in sorted(known.filled_in):
        notify.warn(f"Where '{header}' is empty, the training patients' usual value stood in.")
    for note in dict.fromkeys(note for part in parts for note in part.about.notes):
        notify.warn(f"About this model's training. {note}")
    return slices, patients, target, list(map(unpacked.as_given, problems)), by_case


def _tables(
    model: Classifier | Combined, found: Found, request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    from tumorlab.inference.combined import Combined
    from tumorlab.predicting.combined import predict_combined
    from tumorlab.predicting.slices import predict_slices
    from tumorlab.predicting.whole import predict_whole

    if found.outlines:
        found.passed_over["outlines"] = len(found.outlines)
    if isinstance(model, Combined):
        return predict_combined(model, found.scans, request)
    if model.layout:
        # Alone, what looks like a mask is answered, with the reason why it gets no class.
        scans = set_masks_apart(found)[0] or found.scans
        if masks := len(found.scans) - len(scans):
            found.passed_over["masks, which no prediction uses"] = masks
        return predict_whole(model, scans, request)
    scans = found.scans if request.sequence else pick_scans(found.scans, model.scope)
    if others := len(found.scans) - len(scans):
        found.passed_over["series of another sequence or plane than the model's"] = others
    return predict_slices(model, scans, request)
