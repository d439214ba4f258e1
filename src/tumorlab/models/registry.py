"""The architectures by name. Naming one imports nothing heavy; building one imports Keras."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tumorlab.common.errors import InputError
from tumorlab.common.files import code_digest
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.own import is_own, read_own, without_folders
from tumorlab.models.pretrained import LazyWeights, Source, fetch

if TYPE_CHECKING:
    from tumorlab.models.network import Network


@dataclass(frozen=True)
class Architecture:
    """`module` has `build(blueprint, pretrained) -> Network`, and builds on `helpers`.

    `views` is how many it needs, where a view costs far more than an epoch.
    `on_processor` is its fastest arithmetic on any processor, if it has one.
    """

    module: str
    description: str
    weights: Source | None = None
    helpers: tuple[str, ...] = ()
    fine_tunes: bool = False
    learns_from_masks: bool = False
    reads_whole_scans: bool = False
    views: int | None = None
    on_processor: str | None = None

    @property
    def code_digest(self) -> str:
        """Of the files that not every architecture uses."""
        return code_digest(*(f"architectures/{name}.py" for name in (self.module, *self.helpers)))


ARCHITECTURES = {
    "dinov2": Architecture(
        "dinov2",
        "a small classifier on every patch of the pretrained DINOv2-small (Oquab 2024)",
        Source(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
        helpers=("backbone", "transformer"),
        learns_from_masks=True,
        reads_whole_scans=True,
        views=2,
        on_processor="int8",
    ),
    "orbital-cnn": Architecture(
        "orbital_cnn", "a 15-layer CNN trained from scratch", on_processor="float32"
    ),
    "brain-cnn": Architecture(
        "brain_cnn", "an 8-convolution CNN trained from scratch", on_processor="float32"
    ),
    "vgg16": Architecture(
        "vgg16",
        "VGG-16 (Simonyan 2015) pretrained on ImageNet",
        Source(
            "timm/vgg16.tv_in1k",
            "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
            "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        ),
        helpers=("backbone",),
        fine_tunes=True,
    ),
    "resnet50": Architecture(
        "resnet50",
        "ResNet-50 (He 2016) pretrained on ImageNet",
        Source(
            "timm/resnet50.tv_in1k",
            "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
            "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        ),
        helpers=("backbone",),
        fine_tunes=True,
    ),
    "inception-v3": Architecture(
        "inception_v3",
        "Inception-v3 (Szegedy 2016) pretrained on ImageNet",
        Source(
            "timm/inception_v3.tv_in1k",
            "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
            "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        ),
        helpers=("backbone",),
        fine_tunes=True,
    ),
}


def architecture_of(model: str) -> Architecture:
    if is_own(model):
        return Architecture("", f"the authors' own Keras model ({without_folders(model)})")
    if model not in ARCHITECTURES:
        raise InputError(
            f"Bad setting training.models: {model!r} is not a model; choose from "
            f"{', '.join(ARCHITECTURES)}, or give your own as FILE.py:FUNCTION."
        )
    return ARCHITECTURES[model]


def read_whole_scans(models: Iterable[str]) -> bool:
    """Models that are compared get the same images, so all of them must."""
    return all(architecture_of(model).reads_whole_scans for model in models)


def model_digest(model: str) -> str:
    """Of the code that only this model uses. Refuses a model that is unknown or unreadable."""
    return read_own(model).digest if is_own(model) else architecture_of(model).code_digest


def build_network(blueprint: Blueprint, *, pretrained: bool = True) -> Network:
    """Without `pretrained`, nothing is downloaded and a saved model must fill the weights."""
    if blueprint.own:
        from tumorlab.models.own_network import as_network, from_config, from_function

        described = blueprint.own.config and not pretrained
        model = from_config(blueprint) if described else from_function(blueprint, seed=0)
        return as_network(model, blueprint)
    architecture = ARCHITECTURES[blueprint.model]
    source = architecture.weights if pretrained else None
    weights = LazyWeights(fetch(source)) if source else None
    module = importlib.import_module(f"tumorlab.architectures.{architecture.module}")
    return module.build(blueprint, weights)
