"""ResNet-50, with the stride on each bottleneck's 3×3 convolution as in torchvision."""

from functools import partial

from tumorlab.architectures.backbone import Convolutions, build_backbone, layers
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, Tensor, Weights


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    stages = [partial(_stage, number, depth) for number, depth in enumerate((3, 4, 6, 3), start=1)]
    return build_backbone([_stem, *stages], blueprint, pretrained)


def _stem(conv: Convolutions, x: Tensor) -> Tensor:
    x = conv(x, "conv1", 64, 7, norm="bn1", stride=2)
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))


def _stage(number: int, depth: int, conv: Convolutions, x: Tensor) -> Tensor:
    width = 32 * 2**number
    for index in range(depth):
        name = f"layer{number}.{index}"
        stride = 2 if index == 0 and number > 1 else 1
        y = conv(x, f"{name}.conv1", width, 1, norm=f"{name}.bn1")
        y = conv(y, f"{name}.conv2", width, 3, norm=f"{name}.bn2", stride=stride)
        y = conv(y, f"{name}.conv3", 4 * width, 1, norm=f"{name}.bn3", relu=False)
        if index == 0:
            projection, norm = f"{name}.downsample.0", f"{name}.downsample.1"
            x = conv(x, projection, 4 * width, 1, norm=norm, stride=stride, relu=False)
        x = layers.ReLU()(layers.Add()([y, x]))
    return x
