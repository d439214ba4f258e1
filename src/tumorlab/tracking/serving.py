"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.prediction import predict_slices
from tumorlab.inference.saving import load_classifier
from tumorlab.reading import Slice, read_bytes


class ServedModel:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """A row per slice of each file's bytes in `image`. A bad file's row has an `error`."""
        rows: list[dict[str, Any]] = []

        def slices() -> Iterator[tuple[int, Slice, str]]:
            for position, content in enumerate(model_input["image"]):
                try:
                    pieces, sequence = read_bytes(bytes(content))
                    yield from ((position, piece, sequence) for piece in pieces)
                except InputError as error:
                    rows.append({"input": position, "error": str(error)})

        for position, piece, answer, _ in predict_slices(self._classifier, slices()):
            rows.append({"input": position, "slice": piece.number} | answer)
        probabilities = [f"p_{name}" for name in self._classifier.classes]
        columns = ["input", "slice", "predicted", *probabilities, "answered_by", "note", "error"]
        table = pd.DataFrame(sorted(rows, key=lambda row: row["input"]), None, columns, object)
        # None and not NaN, which is not JSON.
        return table.where(table.notna(), None)


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_classifier(Path(path)))
