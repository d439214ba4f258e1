"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.common.surroundings import borrowed_process
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.prediction import Case, answer_cases
from tumorlab.inference.saving import load_classifier
from tumorlab.reading import scans_in_bytes


class ServedModel:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """A row per slice of each file's bytes in `image`. A bad file's row has an `error`."""
        rows: list[dict[str, Any]] = []

        def cases() -> Iterator[Case[dict[str, Any]]]:
            for position, content in enumerate(model_input["image"]):
                try:
                    volumes = [(scan, scan.read()) for scan in scans_in_bytes(bytes(content))]
                except InputError as error:
                    rows.append({"input": position, "error": str(error)})
                    continue
                for scan, slices in volumes:
                    for piece in slices:
                        origin = {"input": position, "volume": scan.part, "slice": piece.number}
                        yield Case.of_slice(origin, piece, scan.sequence)

        classes = self._classifier.classes
        with borrowed_process():
            for case, answer in answer_cases(self._classifier, cases()):
                rows.append(case.origin | answer.as_row(classes))
        probabilities = [f"p_{name}" for name in classes]
        columns = ["input", "slice", "predicted", *probabilities, "answered_by", "note", "error"]
        if any(row.get("volume") for row in rows):
            columns.insert(1, "volume")
        table = pd.DataFrame(sorted(rows, key=lambda row: row["input"]), None, columns, object)
        # None and not NaN, which is not JSON.
        return table.where(table.notna(), None)


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_classifier(Path(path)))
