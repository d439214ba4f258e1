"""The peer of `predict` with dinov2: the same nine blocks and input size in PyTorch, in float32.

It runs in a Python of its own that has torch, transformers and OpenCV. Its head is untrained,
which takes the same time. It crops nothing, and writes no table.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import Dinov2Model

SIDE, BLOCKS, BATCH = 336, 9, 8
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

if __name__ == "__main__":
    files = sorted(Path(json.loads(Path(sys.argv[1]).read_text())["predict"]).iterdir())
    trunk = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    trunk.encoder.layer = trunk.encoder.layer[:BLOCKS]
    head, scores = torch.nn.Linear(384, 5), []
    with torch.inference_mode():
        for start in range(0, len(files), BATCH):
            images = [
                cv2.resize(cv2.imread(str(f)), (SIDE, SIDE)) for f in files[start : start + BATCH]
            ]
            pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
            patches = trunk((pixels - MEAN) / DEVIATION).last_hidden_state[:, 1:]
            scores += head(patches).logsumexp(1).sigmoid().mean(1).tolist()
    print(json.dumps(scores))
