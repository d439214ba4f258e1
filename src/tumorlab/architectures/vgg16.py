"""VGG-16's thirteen convolutions."""

from functools import partial

from tumorlab.architectures.backbone import Convolutions, build_backbone, layers
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, Tensor, Weights

# Filters, and each convolution's index in torchvision's `features`.
_BLOCKS = (
    (64, (0, 2)),
    (128, (5, 7)),
    (256, (10, 12, 14)),
    (512, (17, 19, 21)),
    (512, (24, 26, 28)),
)


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    return build_backbone([partial(_block, *block) for block in _BLOCKS], blueprint, pretrained)


def _block(filters: int, indices: tuple[int, ...], conv: Convolutions, x: Tensor) -> Tensor:
    for index in indices:
        x = conv(x, f"features.{index}", filters, 3)
    return layers.MaxPooling2D()(x)
