"""A fit's state after an epoch, in one file that is whole or absent."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tumorlab.common.files import replacing
from tumorlab.training.task import Fitted

State = dict[str, np.ndarray]


def save_checkpoint(path: Path, fitted: Fitted, state: State) -> None:
    tensors = {f"kept:{name}": value for name, value in fitted.weights.items()}
    tensors |= {f"state:{name}": value for name, value in state.items()}
    tensors["validation"] = fitted.validation_probabilities
    progress = {name: getattr(fitted, name) for name in ("history", "kept_epoch", "finished")}
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, {"progress": json.dumps(progress)})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error


def load_checkpoint(path: Path) -> tuple[Fitted, State]:
    """An empty `Fitted` if there is nothing to go on from."""
    try:
        with safe_open(path, "numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            progress = json.loads(file.metadata()["progress"])
    except FileNotFoundError, SafetensorError:
        return Fitted(), {}
    kept, state = (
        {name.removeprefix(kind): value for name, value in tensors.items() if name.startswith(kind)}
        for kind in ("kept:", "state:")
    )
    return Fitted(kept, tensors["validation"], **progress), state
