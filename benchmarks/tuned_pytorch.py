"""The second peer: both CNNs in PyTorch, grey and channels-last, in the job's precision.

PyTorch is no dependency of the project, so this runs in a Python of its own that has torch and
numpy. Usage and output are those of stock_keras.py.
"""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def network(name: str) -> nn.Module:
    orbital = name == "orbital-cnn"
    blocks = [(32, 1), (64, 1), (128, 1), (64, 1), (32, 1)]
    stack, width = [], 1
    for filters, depth in blocks if orbital else [(16, 1), (32, 2), (64, 2), (128, 3)]:
        for _ in range(depth):
            stack += [nn.Conv2d(width, filters, 3, padding=0 if orbital else 1), nn.ReLU(True)]
            width = filters
        stack.insert(-1, nn.MaxPool2d(2))
    if orbital:
        head = [nn.Dropout(0.5), nn.Linear(800, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()]
    else:
        head = [nn.Linear(25088, 256), nn.ReLU()]
    return nn.Sequential(*stack, nn.Flatten(), *head, nn.Linear(64 if orbital else 256, 2))


def augmented(images: torch.Tensor, ranges: dict) -> torch.Tensor:
    def draw(limit: float) -> torch.Tensor:
        return (2 * torch.rand(len(images)) - 1) * limit

    angle, zoom = draw(math.radians(ranges["rotate_degrees"])), 1 + draw(ranges["zoom"])
    cos, sin, mirror = zoom * angle.cos(), zoom * angle.sin(), draw(1).sign()
    across, down = draw(2 * ranges["shift"]), draw(2 * ranges["shift"])
    affine = torch.stack([mirror * cos, -sin, across, mirror * sin, cos, down], 1).view(-1, 2, 3)
    grid = functional.affine_grid(affine, images.shape, align_corners=False)
    views = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return views.mul_((1 + draw(ranges["brightness"])).view(-1, 1, 1, 1))


def fit(job: dict, run: dict) -> list[float]:
    arrays = {name: torch.from_numpy(array) for name, array in np.load(run["arrays"]).items()}
    arrays |= {part: arrays[part][..., :1].contiguous() for part in ("train", "validation")}
    model = network(run["model"]).to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(model.parameters(), fused=True)

    def logits(images: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=job["precision"] == "bfloat16"):
            return model(images.contiguous(memory_format=torch.channels_last)).float()

    ends = [time.perf_counter()]
    for _ in range(run["epochs"]):
        model.train()
        for rows in torch.randperm(len(arrays["train"])).split(job["batch_size"]):
            views = augmented(arrays["train"][rows].permute(0, 3, 1, 2) / 255, job["augmentation"])
            adam.zero_grad()
            functional.cross_entropy(logits(views), arrays["train_labels"][rows].long()).backward()
            adam.step()
        model.eval()
        with torch.inference_mode():
            for batch in arrays["validation"].split(job["batch_size"]):
                logits(batch.permute(0, 3, 1, 2) / 255)
        ends.append(time.perf_counter())
    return np.diff(ends).tolist()


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([fit(job, run) for run in job["runs"]]))
