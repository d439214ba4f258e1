"""The architectures by name. Naming one imports nothing heavy; building one imports Keras."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tumorlab.files import code_digest
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.pretrained import LazyWeights, Source, fetch

if TYPE_CHECKING:
    from tumorlab.models.network import Network


@dataclass(frozen=True)
class Architecture:
    """`module` has `build(blueprint, pretrained) -> Network`."""

    module: str
    description: str
    weights: Source | None = None

    @property
    def code_digest(self) -> str:
        """Of the files that not every architecture uses."""
        return code_digest(f"models/{self.module}.py", *["models/backbone.py"] * bool(self.weights))


ARCHITECTURES = {
    "orbital-cnn": Architecture("orbital_cnn", "a 15-layer CNN trained from scratch"),
    "brain-cnn": Architecture("brain_cnn", "an 8-convolution CNN trained from scratch"),
    "vgg16": Architecture(
        "vgg16",
        "VGG-16 pretrained on ImageNet",
        Source(
            "timm/vgg16.tv_in1k",
            "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        ),
    ),
    "resnet50": Architecture(
        "resnet50",
        "ResNet-50 pretrained on ImageNet",
        Source(
            "timm/resnet50.tv_in1k",
            "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        ),
    ),
    "inception-v3": Architecture(
        "inception_v3",
        "Inception-v3 pretrained on ImageNet",
        Source(
            "timm/inception_v3.tv_in1k",
            "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        ),
    ),
}


def check_model_name(name: str) -> str:
    if name.lower() not in ARCHITECTURES:
        raise ValueError(f"{name!r} is not a model; choose from {', '.join(ARCHITECTURES)}")
    return name.lower()


def build_network(blueprint: Blueprint, *, pretrained: bool = True) -> "Network":
    """Without `pretrained`, nothing is downloaded and a saved model must fill the weights."""
    architecture = ARCHITECTURES[blueprint.model]
    source = architecture.weights if pretrained else None
    weights = LazyWeights(fetch(source)) if source else None
    module = importlib.import_module(f"tumorlab.models.{architecture.module}")
    return module.build(blueprint, weights)
