"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run."""

from pathlib import Path
from typing import Any

import pandas as pd

from tumorlab.common.surroundings import borrowed_process
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.combined import Combined
from tumorlab.inference.saving import load_model
from tumorlab.inference.uploads import Upload, answer_uploads, answers_by_case
from tumorlab.tracking.columns import columns_of


class ServedModel:
    def __init__(self, model: Classifier | Combined) -> None:
        self._model = model

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """`image` holds files' bytes. A bad file's row has an `error`."""
        names = [each.name for each in self._model.covariates]
        given = model_input.reindex(columns=["image", "case", "sequence", *names]).astype(object)
        uploads = [
            Upload(position, bytes(image), case, sequence, dict(zip(names, cells, strict=True)))
            for position, (image, case, sequence, *cells) in enumerate(
                given.where(given.notna(), None).itertuples(index=False)
            )
        ]
        with borrowed_process():
            rows = sorted(answer_uploads(self._model, uploads), key=lambda row: row["input"])
        columns = columns_of(self._model.classes, by_case=answers_by_case(self._model))
        if not any(row.get("volume") for row in rows):
            columns.pop("volume", None)
        table = pd.DataFrame(rows, None, list(columns), object)
        # None and not NaN, which is not JSON.
        return table.where(table.notna(), None)


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_model(Path(path)))
