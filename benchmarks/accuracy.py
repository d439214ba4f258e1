"""Accuracy on real cohorts over three seeds: of the default model, and of the fast arithmetic.

    ./run python benchmarks/accuracy.py OUT [--navoneel D] [--cheng D] [--other D] [--precision D]

The runs stay in the new folder OUT. Each cohort's first seed starts with cold caches.
"""

import argparse
import contextlib
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from timing import ours

from tumorlab.common.surroundings import set_up_process
from tumorlab.common.workspace import Workspace
from tumorlab.datasets.sources import locate
from tumorlab.inputs.crop import head_window
from tumorlab.inputs.prepared import prepare
from tumorlab.reading import read_parallel
from tumorlab.results.result import CLASSIFIER, RESULT_FILE, Result
from tumorlab.settings.loading import load_settings

SEEDS = (0, 1, 2)


def over_seeds(name: str, *command: object) -> list[Result]:
    workspace = Path(name).resolve()
    workspace.mkdir()
    for seed in SEEDS:
        run = ours(*command, "--seed", seed, "--out", f"seed-{seed}", folder=workspace)
        print(f"{name}, seed {seed}: {run.seconds:.0f} s, {run.gigabytes:.1f} GB", flush=True)
    results = [Result.read(file.parent) for file in sorted(workspace.glob(f"*/*/{RESULT_FILE}"))]
    table = pd.DataFrame(map(figures, results), index=[result.name for result in results])
    for model, rows in table.groupby(level=0):
        rows = rows.set_axis(SEEDS).dropna(axis="columns")
        print(model, rows.T.assign(mean=rows.mean()).round(3).to_string(), sep="\n", flush=True)
    return results


def figures(result: Result) -> dict[str, float]:
    metrics = result.metrics
    row = {name: metrics[name] for name in ("accuracy", "balanced_accuracy", "roc_auc")}
    if by_patient := metrics["patient_level"]:
        row["accuracy of patients"] = by_patient["accuracy"]
    for group in metrics["subgroups"]:
        if group["level"] == "is wrong":
            row[f"accuracy on {group['images']} where {group['trait']} errs"] = group["accuracy"]
    if located := metrics["localisation"]:
        row |= {"peak in the tumour": located["share"], "the same by chance": located["chance"]}
    if outlines := metrics["outlines"]:
        row |= {name: outlines[name] for name in ("dice", "dice_by_case", "false_outlines")}
    return row


def one_image_per_scan(data: Path) -> Path:
    folder = ours("audit", "--data", data, "--out", "audit").folder
    table = pd.read_csv(folder / "audit/cohort.csv").drop_duplicates("group")
    table = table.assign(path=[data / path for path in table.path])
    table[["path", "label"]].to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def blanked(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The tumour, and a rim of 2% of the slice, in the head's median grey."""
    outside = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    grey = np.median(head_window(pixels).cut(pixels))
    return np.where(outside <= 0.02 * len(pixels), grey, pixels).astype(np.uint8)


def score_blanked(data: Path, result: Result) -> None:
    """Each slice is answered by the fold that tested it."""
    from tumorlab.inference.cases import SliceCase
    from tumorlab.inference.prediction import Question, answer_all
    from tumorlab.inference.saving import load_classifier

    classifier = load_classifier(result.folder / "model" / CLASSIFIER)
    cohort = prepare(load_settings("train", {"source": str(data)}), Workspace.find()).cohort
    table = cohort.table[cohort.table.lesion != ""]

    def question(row: int) -> Question:
        painted = SliceCase.of(classifier, blanked(cohort.pixels(row), cohort.mask(row)))
        return Question(None, painted, voters=classifier.voters(frozenset([table.image[row]])))

    answers = answer_all(classifier, read_parallel(question, table.index))
    predicted = [classifier.classes[answer.predicted] for _, answer in answers]
    hits = table.label == predicted
    by_class = hits.groupby(table.label).mean().round(3).to_dict()
    print(f"Tumour blanked, seed {SEEDS[0]}: accuracy {hits.mean():.3f}, by class {by_class}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--navoneel", help="a folder without patients: one image per scan is used")
    parser.add_argument("--cheng", help="a grey cohort with masks: also scored with them blanked")
    parser.add_argument("--other", help="any cohort")
    parser.add_argument("--precision", help="a cohort on which to compare with float32 RGB")
    options = vars(parser.parse_args())
    out = options.pop("out")
    data = {
        name: locate(source, "brain", Workspace.find()).resolve()
        for name, source in options.items()
        if source
    }
    set_up_process()
    out.mkdir()
    with contextlib.chdir(out):
        if "navoneel" in data:
            over_seeds("navoneel", "train", "--data", one_image_per_scan(data["navoneel"]))
        if "other" in data:
            over_seeds("other", "train", "--data", data["other"])
        if "cheng" in data:
            score_blanked(data["cheng"], over_seeds("cheng", "train", "--data", data["cheng"])[0])
        if "precision" in data:
            command = ["brain", "--data", data["precision"], "--model", "brain-cnn,resnet50,dinov2"]
            over_seeds("default", *command)
            over_seeds("float32-rgb", *command, "--set", "precision=float32 channels=3")


if __name__ == "__main__":
    main()
