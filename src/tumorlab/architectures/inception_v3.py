"""Inception-v3 as torchvision defines it, without the auxiliary classifier."""

from dataclasses import replace
from functools import partial

from tumorlab.architectures.backbone import Block, Convolutions, build_backbone, layers
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, Tensor, Weights

NORMALISATION = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
_ROW7, _COLUMN7, _ROW3, _COLUMN3 = (1, 7), (7, 1), (1, 3), (3, 1)
Step = tuple[int, int | tuple[int, int]]  # filters, kernel


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    blocks: list[Block] = [
        _stem,
        *(partial(_fine, f"Mixed_5{n}", width) for n, width in (("b", 32), ("c", 64), ("d", 64))),
        _first_reduction,
        *(
            partial(_middle, f"Mixed_6{n}", width)
            for n, width in (("b", 128), ("c", 160), ("d", 160), ("e", 192))
        ),
        _second_reduction,
        partial(_coarse, "Mixed_7b"),
        partial(_coarse, "Mixed_7c"),
    ]
    network = build_backbone(blocks, blueprint, pretrained, NORMALISATION, epsilon=1e-3)
    return replace(network, cells=(37, 32))


def _unit(
    conv: Convolutions, x: Tensor, name: str, step: Step, stride: int = 1, pad: bool = True
) -> Tensor:
    pad = pad and stride == 1
    return conv(x, f"{name}.conv", *step, norm=f"{name}.bn", stride=stride, pad=pad)


def _branch(conv: Convolutions, x: Tensor, name: str, *steps: Step, stride: int = 1) -> Tensor:
    """A chain of units, of which the last has the stride."""
    for number, step in enumerate(steps, start=1):
        unit = f"{name}_{number}" if len(steps) > 1 else name
        x = _unit(conv, x, unit, step, stride if number == len(steps) else 1)
    return x


def _pooled(conv: Convolutions, x: Tensor, module: str, filters: int) -> Tensor:
    # Explicit zeros, because torchvision's average counts the padding and Keras's does not.
    averaged = layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
    return _unit(conv, averaged, f"{module}.branch_pool", (filters, 1))


def _stem(conv: Convolutions, x: Tensor) -> Tensor:
    x = _unit(conv, x, "Conv2d_1a_3x3", (32, 3), stride=2)
    x = _unit(conv, x, "Conv2d_2a_3x3", (32, 3), pad=False)
    x = layers.MaxPooling2D(3, 2)(_unit(conv, x, "Conv2d_2b_3x3", (64, 3)))
    x = _unit(conv, x, "Conv2d_3b_1x1", (80, 1))
    return layers.MaxPooling2D(3, 2)(_unit(conv, x, "Conv2d_4a_3x3", (192, 3), pad=False))


def _fine(name: str, pool_filters: int, conv: Convolutions, x: Tensor) -> Tensor:
    branches = [
        _branch(conv, x, f"{name}.branch1x1", (64, 1)),
        _branch(conv, x, f"{name}.branch5x5", (48, 1), (64, 5)),
        _branch(conv, x, f"{name}.branch3x3dbl", (64, 1), (96, 3), (96, 3)),
        _pooled(conv, x, name, pool_filters),
    ]
    return layers.Concatenate()(branches)


def _first_reduction(conv: Convolutions, x: Tensor) -> Tensor:
    branches = [
        _branch(conv, x, "Mixed_6a.branch3x3", (384, 3), stride=2),
        _branch(conv, x, "Mixed_6a.branch3x3dbl", (64, 1), (96, 3), (96, 3), stride=2),
        layers.MaxPooling2D(3, 2)(x),
    ]
    return layers.Concatenate()(branches)


def _middle(name: str, width: int, conv: Convolutions, x: Tensor) -> Tensor:
    twice: list[Step] = [(width, 1), (width, _COLUMN7), (width, _ROW7), (width, _COLUMN7)]
    branches = [
        _branch(conv, x, f"{name}.branch1x1", (192, 1)),
        _branch(conv, x, f"{name}.branch7x7", (width, 1), (width, _ROW7), (192, _COLUMN7)),
        _branch(conv, x, f"{name}.branch7x7dbl", *twice, (192, _ROW7)),
        _pooled(conv, x, name, 192),
    ]
    return layers.Concatenate()(branches)


def _second_reduction(conv: Convolutions, x: Tensor) -> Tensor:
    long: list[Step] = [(192, 1), (192, _ROW7), (192, _COLUMN7), (192, 3)]
    branches = [
        _branch(conv, x, "Mixed_7a.branch3x3", (192, 1), (320, 3), stride=2),
        _branch(conv, x, "Mixed_7a.branch7x7x3", *long, stride=2),
        layers.MaxPooling2D(3, 2)(x),
    ]
    return layers.Concatenate()(branches)


def _coarse(name: str, conv: Convolutions, x: Tensor) -> Tensor:
    single = _unit(conv, x, f"{name}.branch3x3_1", (384, 1))
    double = _branch(conv, x, f"{name}.branch3x3dbl", (448, 1), (384, 3))
    branches = [
        _branch(conv, x, f"{name}.branch1x1", (320, 1)),
        _unit(conv, single, f"{name}.branch3x3_2a", (384, _ROW3)),
        _unit(conv, single, f"{name}.branch3x3_2b", (384, _COLUMN3)),
        _unit(conv, double, f"{name}.branch3x3dbl_3a", (384, _ROW3)),
        _unit(conv, double, f"{name}.branch3x3dbl_3b", (384, _COLUMN3)),
        _pooled(conv, x, name, 192),
    ]
    return layers.Concatenate()(branches)
