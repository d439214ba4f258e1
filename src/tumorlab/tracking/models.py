"""A saved model as an MLflow model: it carries the package's code, so it needs no checkout."""

import io
import os
from collections.abc import Sequence
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from tumorlab.common.errors import InputError
from tumorlab.results.result import CLASSIFIER, Result, registry_name
from tumorlab.tracking import store
from tumorlab.tracking.runs import Run

_REQUIREMENTS = (
    "h5py", "keras", "mlflow", "nibabel", "numpy", "opencv-python-headless", "pandas", "pillow",
    "pydantic", "pydicom", "python-gdcm", "safetensors", "scipy", "tensorflow",
)  # fmt: skip


def package_model(classifier: Path, classes: Sequence[str], folder: Path) -> None:
    """Make `folder` from a `Classifier` saved in a folder named `classifier`."""
    store.quiet_logs()
    mlflow.pyfunc.save_model(str(folder), **_packaging(classifier, classes))


def log_model(run: Run, result: Result, name: str) -> str:
    """Log and register the model that `package_model` made, and return its URI."""
    packaging = _packaging(result.folder / "model" / CLASSIFIER, result.classes)
    # MLflow would add the path of the script that runs, which holds the user's name.
    tags = {"mlflow.source.name": "tumorlab", "tumorlab.caveat": result.caveat or "none"}
    with mlflow.start_run(run.id):
        logged = mlflow.pyfunc.log_model(name="model", tags=tags, **packaging)
    run.client.update_run(run.id, "RUNNING")
    # MLflow announces each registration, which the closing lines do better.
    with redirect_stderr(io.StringIO()):
        registered = mlflow.register_model(logged.model_uri, registry_name(name), tags=tags)
    description = "\n\n".join(filter(None, [result.caveat, *result.about["notes"]]))
    if description:
        run.client.update_model_version(registered.name, registered.version, description)
    return f"models:/{registered.name}/{registered.version}"


def download_model(uri: str) -> Path:
    store.quiet_logs()
    store.connect()
    try:
        return Path(mlflow.artifacts.download_artifacts(uri))
    except (*store.FAULTS, OSError) as fault:
        raise InputError(f"Cannot get the model {uri}: {fault}") from fault


def _packaging(classifier: Path, classes: Sequence[str]) -> dict[str, Any]:
    os.environ.setdefault("MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING", "false")
    outputs: list[Any] = [
        ColSpec("long", "input"),
        ColSpec("long", "slice", required=False),
        ColSpec("string", "predicted", required=False),
        *(ColSpec("double", f"p_{name}", required=False) for name in classes),
        ColSpec("string", "answered_by", required=False),
        ColSpec("string", "note", required=False),
        ColSpec("string", "error", required=False),
    ]
    return {
        "loader_module": "tumorlab.tracking.serving",
        "data_path": str(classifier),
        "code_paths": [str(Path(__file__).parents[1])],
        "signature": ModelSignature(Schema([ColSpec("binary", "image")]), Schema(outputs)),
        "pip_requirements": [f"{name}=={version(name)}" for name in _REQUIREMENTS],
    }
