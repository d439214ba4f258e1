"""The architectures by name. Naming one imports nothing; building one imports Keras."""

import importlib
from types import ModuleType

MODULES = {
    "orbital-cnn": "orbital_cnn",
    "brain-cnn": "brain_cnn",
    "vgg16": "vgg16",
    "resnet50": "resnet50",
    "inception-v3": "inception_v3",
}


def check_model_name(name: str) -> str:
    if name.lower() not in MODULES:
        raise ValueError(f"{name!r} is not a model; choose from {', '.join(MODULES)}")
    return name.lower()


def architecture(name: str) -> ModuleType:
    """A module with `build(blueprint, weights)`, and `WEIGHTS` if it is pretrained."""
    return importlib.import_module(f"tumorlab.models.{MODULES[name]}")
