"""A small decoder that outlines a lesion, from the frozen features and the pixels."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from tumorlab.common import cores
from tumorlab.models.backend import compiled, keras, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.components import STEP

layers, ops = keras.layers, keras.ops

DETAIL = 4  # pixels of the outline along each side of a patch
_DESCRIBED, _HIDDEN, _FINE = 32, 64, 16
_PIECE = 16
_UNLIKELY = 0.02
_REACH = 2  # patches on each side that bear on a pixel
# Beside the largest, a smaller patch of outline is more often an error than a second lesion.
_LEAST_SHARE = 0.3


class Outliner:
    """`model` takes slices' components, for each slice to outline the positions of its neighbours
    and itself among those, and its `fine` pixels. It gives a logit for each patch, and one for each
    fine pixel. It runs on a window of any size."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.depth = 3 if blueprint.whole_scans else 1
        features = keras.Input((None, None, blueprint.condensed_width), dtype="int8")
        around = keras.Input((self.depth,), dtype="int32")
        pixels = keras.Input((None, None, blueprint.channels))

        values = ops.cast(features, "float32") * STEP
        described = layers.Dense(_DESCRIBED, "relu", name="outliner_describe")(values)
        near = [ops.take(described, around[:, place], axis=0) for place in range(self.depth)]
        hidden = layers.Dense(_HIDDEN, "relu", name="outliner_join")(ops.concatenate(near, -1))
        hidden += _convolution(_HIDDEN, "outliner_context")(hidden)
        rare = keras.initializers.Constant(-2)
        patches = layers.Dense(1, bias_initializer=rare, name="outliner_patches")(hidden)

        coarse = layers.Dense(_FINE, name="outliner_narrow")(hidden)
        enlarged = layers.UpSampling2D(DETAIL, interpolation="bilinear", name="enlarge")
        fine = enlarged(coarse) + _convolution(_FINE, "outliner_pixels", None)(pixels / 50 - 2)
        fine = _convolution(_FINE, "outliner_edges")(ops.relu(fine))
        outline = enlarged(patches) + layers.Dense(1, name="outliner_output")(fine)
        self.model = keras.Model([features, around, pixels], [patches, outline])
        self._coarse = keras.Model([features, around], patches)

    def around(self, sizes: np.ndarray) -> np.ndarray:
        """(slices, depth) for cases of so many slices. An end slice is its own neighbour."""
        ends = np.repeat(np.cumsum(sizes), sizes)[:, None]
        places = np.arange(len(ends))[:, None] + np.arange(self.depth) - self.depth // 2
        return places.clip(ends - np.repeat(sizes, sizes)[:, None], ends - 1).astype(np.int32)

    def patches(self, features: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(slices, grid, grid): each patch's logit of lying in a lesion."""
        return self._in_pieces(self._run_coarse, features, self.around(sizes))

    def outlines(
        self, features: np.ndarray, sizes: np.ndarray, images: np.ndarray, patches: np.ndarray
    ) -> np.ndarray:
        """(slices, fine, fine): each fine pixel's probability of lying in a lesion."""
        side = DETAIL * features.shape[1]
        found = np.zeros((len(features), side, side), np.float32)
        possible = patches > np.log(_UNLIKELY)
        slices = np.flatnonzero(possible.any(axis=(1, 2)))
        if not len(slices):
            return found
        # Only the box around the possible patches is drawn, with all that they depend on.
        needed = ndimage.maximum_filter(possible.any(axis=0), 2 * _REACH + 1, output=np.uint8)
        [(rows, columns)] = ndimage.find_objects(needed)
        down, across = (slice(each.start * DETAIL, each.stop * DETAIL) for each in (rows, columns))
        pixels = fine(images[slices], side)[:, down, across].astype(np.float32)
        given = features[:, rows, columns], self.around(sizes)[slices], pixels
        found[slices, down, across] = self._in_pieces(self._run, *given)
        return found

    @staticmethod
    def _in_pieces(
        run: Callable, features: np.ndarray, around: np.ndarray, *pixels: np.ndarray
    ) -> np.ndarray:
        def piece(start: int) -> np.ndarray:
            own = slice(start, start + _PIECE)
            needed, places = np.unique(around[own], return_inverse=True)
            given = features[needed], places.astype(np.int32), *(each[own] for each in pixels)
            return run(*given).numpy()[..., 0]

        return np.concatenate(list(cores.threads().map(piece, range(0, len(around), _PIECE))))

    @cached_property
    def specs(self) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(each.shape, each.dtype) for each in self.model.inputs]

    @cached_property
    def _run_coarse(self) -> Callable:
        return compiled(lambda *given: self._coarse(list(given)), *self.specs[:2])

    @cached_property
    def _run(self) -> Callable:
        return compiled(lambda *given: tf.sigmoid(self.model(list(given))[1]), *self.specs)


def _convolution(width: int, name: str, activation: str | None = "relu") -> keras.Layer:
    return layers.Conv2D(width, 3, padding="same", activation=activation, name=name)


def fine(images: np.ndarray, side: int) -> np.ndarray:
    """uint8 (n, size, size, channels) at the outline's own size."""
    resized = [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in images]
    return np.reshape(resized, (len(images), side, side, -1))


def lesion_of(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """One case's (slices, rows, columns) without stray specks, and scaled so that the outline is
    at 0.5. Not yet cut there, it can still be enlarged smoothly."""
    scaled = np.interp(probabilities, [0, threshold, 1], [0, 0.5, 1]).astype(np.float32)
    parts, count = ndimage.label(scaled > 0.5)
    if count > 1:
        certainty = np.bincount(parts.ravel(), (scaled - 0.5).clip(0).ravel())
        stray = certainty < _LEAST_SHARE * certainty.max()
        stray[0] = False
        scaled[stray[parts]] = 0
    return scaled
