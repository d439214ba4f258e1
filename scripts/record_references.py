"""Record what timm and transformers compute from two drawn phantoms, for the backbones' tests.

Run in an environment with timm, transformers and Pillow, which the project itself does not need:
`python scripts/record_references.py tests/architectures/references.npz A.bmp B.bmp`.
"""

import sys

import numpy as np
import timm
import torch
import transformers
from PIL import Image

BACKBONES = {
    "vgg16": "vgg16.tv_in1k",
    "resnet50": "resnet50.tv_in1k",
    "inception-v3": "inception_v3.tv_in1k",
}


def normalised(images: np.ndarray, mean: tuple, deviation: tuple) -> torch.Tensor:
    rgb = torch.from_numpy(images)[:, None].repeat(1, 3, 1, 1) / 255
    return (rgb - torch.tensor(mean)[:, None, None]) / torch.tensor(deviation)[:, None, None]


@torch.no_grad()
def main(target: str, *pictures: str) -> None:
    images = np.stack([Image.open(each).convert("L").resize((224, 224)) for each in pictures])
    features = {}
    for name, published in BACKBONES.items():
        model = timm.create_model(published, pretrained=True).eval()
        inputs = normalised(images, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        features[name] = model.forward_features(inputs).mean((2, 3)).numpy()
    inputs = normalised(images, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    encoder = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    features["dinov2"] = encoder(inputs).pooler_output.numpy()
    np.savez_compressed(target, images=images, **features)


if __name__ == "__main__":
    main(*sys.argv[1:])
