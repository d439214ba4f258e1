"""A saved model as an MLflow model: it carries the package's code, so it needs no checkout."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from tumorlab.common.errors import InputError
from tumorlab.results.result import registry_name
from tumorlab.tracking.columns import columns_of
from tumorlab.tracking.moves import as_path
from tumorlab.tracking.runs import Run
from tumorlab.tracking.store import FAULTS, Store

_REQUIREMENTS = (
    "h5py", "joblib", "keras", "mlflow", "nibabel", "numpy", "onnxruntime",
    "opencv-python-headless", "pandas", "pillow", "pydantic", "pydicom", "python-gdcm",
    "safetensors", "scipy", "simpleitk", "tensorflow", "tqdm",
)  # fmt: skip


@dataclass(frozen=True)
class LoggedModel:
    """`uri` is its registered version. `folder` is where a store on this machine keeps it."""

    uri: str
    folder: Path | None


def package_model(
    classifier: Path,
    classes: Sequence[str],
    folder: Path,
    *,
    by_case: bool,
    covariates: Sequence[str] = (),
) -> None:
    """Make `folder` from a model saved in a folder named `classifier`."""
    inputs: list[Any] = [ColSpec("binary", "image")]
    if by_case:
        inputs += [ColSpec("string", name, required=False) for name in ("case", "sequence")]
    inputs += [ColSpec(AnyType(), name) for name in covariates]
    outputs: list[Any] = [
        ColSpec(kind, name, required=name == "input")
        for name, kind in columns_of(classes, by_case=by_case).items()
    ]
    mlflow.pyfunc.save_model(
        str(folder),
        loader_module="tumorlab.tracking.serving",
        data_path=str(classifier),
        code_paths=[str(Path(__file__).parents[1])],
        signature=ModelSignature(Schema(inputs), Schema(outputs)),
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
    )


def log_model(run: Run, folder: Path, name: str, card: Callable[[str], str]) -> LoggedModel:
    """Log and register the model that `package_model` made. `card` describes it, given its URI.
    MLflow's own `log_model` would need this run to be the process's active one."""
    client, name = run.client, registry_name(name)
    tags = {"mlflow.source.name": "tumorlab"}
    logged = client.create_logged_model(run.store.experiment_id, "model", run.id, tags)
    client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    try:
        client.create_registered_model(name)
    except MlflowException as fault:
        if fault.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    place = logged.artifact_location
    version = client.create_model_version(
        name, place, run.id, tags, model_id=logged.model_id
    ).version
    uri = f"models:/{name}/{version}"
    description = card(uri)
    versions = json.dumps([{"name": name, "version": version}])
    shown = {"mlflow.note.content": description, "mlflow.modelVersions": versions}
    client.set_logged_model_tags(logged.model_id, shown)
    client.update_model_version(name, version, description)
    client.update_registered_model(name, f"**Version {version}, the latest.**\n\n{description}")
    kept = as_path(place) if as_path(place).is_dir() else None
    return LoggedModel(uri, kept)


def download_model(store: Store, uri: str) -> Path:
    address = store.client.tracking_uri
    try:
        return Path(
            mlflow.artifacts.download_artifacts(uri, tracking_uri=address, registry_uri=address)
        )
    except (*FAULTS, OSError) as fault:
        raise InputError(f"Cannot get the model {uri}: {fault}") from fault
