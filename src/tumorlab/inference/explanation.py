"""Grad-CAM on a network's last feature map, for tops that do not score each patch by itself.

Gradient times activation is summed cell by cell. Under an averaging head that is Grad-CAM exactly;
under a flattening head, Grad-CAM's spatial mean would discard where the head looks.
"""

import cv2
import numpy as np

from tumorlab.models.backend import compiled, tf
from tumorlab.models.network import Network, Tensor

_PIECE = 8
_PATCHES = 16


class Explainer:
    def __init__(self, network: Network, size: int) -> None:
        self._network = network
        self._size = size
        self._run = compiled(self._evidence, network.input_spec, tf.TensorSpec((None,), tf.int64))

    def evidence(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(n, rows, columns): what each cell adds to the target class's lead over the others."""
        pieces = [slice(start, start + _PIECE) for start in range(0, len(features), _PIECE)]
        return np.concatenate([self._run(features[at], targets[at]).numpy() for at in pieces])

    def _evidence(self, features: Tensor, targets: Tensor) -> Tensor:
        features = tf.cast(features, self._network.top.inputs[0].dtype)
        with tf.GradientTape() as tape:
            tape.watch(features)
            logits, last_map, *_ = self._network.infer(features)
            lead = tf.gather(logits, targets, batch_dims=1) - tf.reduce_mean(logits, axis=1)
        gradient = tape.gradient(lead, last_map)
        products = tf.cast(gradient, tf.float32) * tf.cast(last_map, tf.float32)
        if last_map.shape[1] == self._size:
            # Pixel by pixel the sign is noise, so a map of the input's size is read in patches.
            products = tf.image.resize(tf.abs(products), (_PATCHES, _PATCHES), "area")
        return tf.reduce_sum(products, axis=-1)


def on_input(evidence: np.ndarray, size: int, cells: tuple[float, int] | None) -> np.ndarray:
    """The positive evidence at the size of the model's input. `cells` are as `Network` has them."""
    spacing = size / len(evidence)
    first, stride = cells or ((spacing - 1) / 2, spacing)
    placing = np.array([[stride, 0, first], [0, stride, first]], float)
    positive = np.maximum(np.nan_to_num(evidence), 0)
    return np.maximum(cv2.warpAffine(positive, placing, (size, size), flags=cv2.INTER_CUBIC), 0)
