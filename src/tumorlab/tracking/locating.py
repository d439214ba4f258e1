"""Finding a saved model from what the user typed."""

import re
from pathlib import Path

from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace
from tumorlab.results.result import CLASSIFIER


def locate_classifier(model: str, workspace: Workspace) -> Path:
    """`model` is a saved model's folder, the results folder that holds it, or an MLflow URI."""
    folder = Path(model).expanduser()
    if not folder.exists() and re.match(r"[\w-]{2,}:/", model):
        from tumorlab.tracking.models import download_model
        from tumorlab.tracking.store import Store

        folder = download_model(Store(workspace), model)
    for candidate in (folder / CLASSIFIER, folder / "model" / CLASSIFIER):
        if candidate.is_dir():
            return candidate
    raise InputError(
        f"{model} is not a saved model. Give the `model` folder that --out wrote, or a URI such "
        "as models:/NAME/VERSION."
    )
