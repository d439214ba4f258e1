"""What each kind of output folder can hold."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Purpose:
    """`name` is stored in receipts. `patterns` let a clash be refused before the work is done.

    With `own_folder`, a folder that holds only other files is somebody else's.
    """

    name: str
    patterns: tuple[str, ...]
    own_folder: bool = False

    def files_in(self, folder: Path) -> list[Path]:
        return sorted({file for pattern in self.patterns for file in folder.glob(pattern)})


def _tables(*names: str) -> tuple[str, ...]:
    return tuple(f"tables/{name}.{kind}" for name in names for kind in ("csv", "tex"))


def _pictures(folder: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{folder}{name}.png" for name in names)


_COMPARISONS = ("comparison", "differences", "sequences", "combined")
_OVERLAYS = ("roc", "calibration", "decision")
# In a folder of format 1, files with these names are the user's.
_NEW_IN_REPORTS = (
    *_tables("table1", "table1-[1-9]", "outlines", "odds-ratios"),
    *(f"figures/{name}.{kind}" for name in _OVERLAYS for kind in ("svg", "pdf")),
    "checklist.csv",
)
SINCE_FORMAT_1 = (*_NEW_IN_REPORTS, "errors.csv", *_pictures("figures/", *_OVERLAYS[1:]))
ONLY_FORMAT_1 = (*_tables("characteristics"), *_pictures("figures/", "reliability"))

_REPORT = (
    "report.html",
    *_tables(*_COMPARISONS, *(f"{name}-[1-9]" for name in _COMPARISONS)),
    *_tables("metrics", "classes", "flow", "subgroups", "departures"),
    *_NEW_IN_REPORTS,
)
_SCORES = (
    *_REPORT,
    *("result.json", "metrics.json", "audit.json", "predictions.csv", "errors.csv"),
    *_pictures("figures/", *_OVERLAYS, "confusion", "errors", "explanations"),
)
_MODEL = (
    *("model/MLmodel", "model/conda.yaml", "model/python_env.yaml", "model/requirements.txt"),
    *("model/data/classifier/model.json", "model/data/classifier/*.safetensors"),
    "model/data/classifier/trunk.onnx",
)

AUDIT = Purpose("audit", ("audit.html", "cohort.csv"))
COMBINED = Purpose("a combined model", _MODEL[:4], own_folder=True)
COHORT = Purpose("import", ("labels.csv",), own_folder=True)
DEMO = Purpose("demo", ("patients.csv", "scans/*/*.nii", "new-patient/*.nii"), own_folder=True)
EVALUATION = Purpose("evaluate", _SCORES)
PREDICTIONS = Purpose("predict", ("predictions.csv", "patients.csv"))
REPORT = Purpose("report", _REPORT)
RESULT = Purpose(
    "a model's training",
    (
        *_SCORES,
        *_MODEL,
        *("history.csv", "split.csv"),
        *_pictures("figures/", "curves", "crop", "filters", "augmentation"),
    ),
    own_folder=True,
)
STUDY = Purpose(
    "tune",
    (
        *("trials.csv", "best.yaml"),
        *_pictures("", "history", "importance", "parallel-coordinates", "contour"),
    ),
)
SUMMARY = Purpose("a training run", (*_REPORT, *_tables("studies", "reproduction", "leakage")))
