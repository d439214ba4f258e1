"""What a run on whole scans does not report itself: a baseline, its key slices, and its scaling.

    ./run python benchmarks/whole_scans.py baseline LABELS_WITH_MASKS RESULT...
    ./run python benchmarks/whole_scans.py scaling LABELS

RESULT is a folder such as out/dinov2 of a run on the same table without its masks. Run `baseline`
in that run's workspace, where the trunk's features are kept.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from timing import ours

from tumorlab.common.surroundings import set_up_process
from tumorlab.common.workspace import Workspace
from tumorlab.experiments.design import lay_out
from tumorlab.inputs.prepared import prepare
from tumorlab.reading import find_volumes
from tumorlab.reading.masks import Mask, lay_mask
from tumorlab.settings.loading import load_settings


def mean_patches(labels: Path) -> pd.DataFrame:
    """For each case's path, the mean of the trunk's features over all its tissue."""
    from tumorlab.models.components import is_tissue
    from tumorlab.models.registry import build_network
    from tumorlab.training.feed import Feed

    settings = load_settings("train", {"source": str(labels), "masks": False})
    design = lay_out(prepare(settings, Workspace.find(), whole_scans=True))
    task = design.tasks(design.arms[0], None)[0]
    feed, means = Feed(task, build_network(task.blueprint)), []
    for case in design.units.itertuples():
        features = feed.embed(design.pool.images[case.slot + np.arange(case.slices)])
        means.append(features[is_tissue(features)].mean(axis=0))
    return pd.DataFrame(means, design.prepared.cohort.table.path[design.units.row])


def baseline(labels: Path, results: list[Path]) -> None:
    """Logistic regression in each run's own folds, with its penalty chosen on validation."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    means, table = mean_patches(labels), pd.read_csv(labels).set_index("path")
    has_lesion = table["mask"].notna()
    lesion_slices = {}
    for path, mask in table["mask"].dropna().items():
        laid = lay_mask(Mask(labels.parent / mask), find_volumes(labels.parent / path)[0])
        lesion_slices[path] = {n for n, each in enumerate(laid.slices, 1) if each.any()}
    for result in results:
        scores = pd.Series(np.nan, table.index)
        for _, fold in pd.read_csv(result / "split.csv").groupby("fold"):
            train, validation, test = (
                fold.path[fold.split == part] for part in ("train", "validation", "test")
            )
            models = [
                make_pipeline(
                    StandardScaler(),
                    LogisticRegression(alpha=alpha, class_weight="balanced", max_iter=999),
                ).fit(means.loc[train], has_lesion[train])
                for alpha in (1000, 100, 10, 1)
            ]
            losses = [
                log_loss(has_lesion[validation], model.predict_proba(means.loc[validation]))
                for model in models
            ]
            scores[test] = models[np.argmin(losses)].predict_proba(means.loc[test])[:, 1]
        keys = pd.read_csv(result / "predictions.csv").set_index("path").key_slices
        hits = [int(keys[path].split(";")[0]) in own for path, own in lesion_slices.items()]
        print(
            f"{result}: the first key slice holds tumour in {sum(hits)} of {len(hits)}. "
            f"Mean of all patches: AUC {roc_auc_score(has_lesion, scores):.3f}, "
            f"balanced accuracy {balanced_accuracy_score(has_lesion, scores > 0.5):.3f}"
        )


def scaling(labels: Path) -> None:
    """Half of the table's scans, and ten times as many. Noise keeps the caches from helping."""
    table = pd.read_csv(labels)
    table = table[: len(table) // 2]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        rows, random = [], np.random.default_rng(0)
        for copy in range(10):
            for row in table.itertuples():
                image = nibabel.load(labels.parent / row.path)
                noisy = image.dataobj + random.integers(4, size=image.shape, dtype=np.int16)
                name = f"{len(rows)}.nii"
                nibabel.save(nibabel.Nifti1Image(noisy, image.affine), name)
                rows.append({"path": name, "label": row.label, "patient": f"{row.patient}/{copy}"})
        for count in (len(table), len(rows)):
            pd.DataFrame(rows[:count]).to_csv(file := Path(f"{count}.csv").resolve(), index=False)
            run = ours("train", "--data", file, "--epochs", 10, "--set", "size=96")
            print(f"{count} scans: {run.seconds:.0f} s, {run.gigabytes:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("baseline", "scaling"))
    parser.add_argument("labels", type=Path)
    parser.add_argument("results", type=Path, nargs="*")
    options = parser.parse_args()
    set_up_process()
    if options.measure == "baseline":
        baseline(options.labels.resolve(), options.results)
    else:
        scaling(options.labels.resolve())


if __name__ == "__main__":
    main()
