"""A network is a frozen trunk, possibly absent, and a trainable top."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tumorlab.common import cores
from tumorlab.models.backend import ON_GPU, compiled, keras, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.condenser import Condenser
from tumorlab.models.converted import Converted

Tensor = Any
Weights = Mapping[str, np.ndarray]

# Every piece has this many images, padded if need be, so that an image's features never depend
# on the images that came with it.
_PIECE = 64 if ON_GPU else 4
_NO_PATCH = -1e9


class Outputs(NamedTuple):
    """For each slice: a logit a class, the last feature map, and the logarithm of its weight
    among its case's slices. `peaks` (slices, count, classes) are its patches' highest scores."""

    logits: Tensor
    last_map: Tensor = None
    log_weight: Tensor = None
    peaks: Tensor = None


@dataclass
class Network:
    """`trunk` maps pixels (0 to 255) to a feature map.

    `top` maps that map, or pixels if there is no trunk, to `Outputs` by name. If it has dropout,
    its second input is the factor of each unit, so that one compiled step serves every rate and
    randomness needs no saved state. If `averages`, the top sees the map only through its mean.
    Unpadded convolutions leave a map that does not span the input: `cells` then gives the pixel
    at the centre of its first cell, and the pixels from one cell to the next.

    With `patches`, the trunk gives that many a side, with that many features each. The top scores
    them one by one, and its last map is each one's share in each logit. With `sequences`, the trunk
    describes so many channels one after another. A `condenser` prepares its features for the top.

    `own` is a user's model inside the top. It trains as under `Model.fit`.

    `stem_end` names the last of the top's first layers, if `kernels` can run them all.
    """

    top: keras.Model
    trunk: keras.Model | Converted | None = None
    averages: bool = False
    cells: tuple[float, int] | None = None
    patches: tuple[int, int] | None = None
    sequences: int = 0
    condenser: Condenser | None = None
    own: keras.Model | None = None
    stem_end: str = ""

    @property
    def dropout_width(self) -> int:
        return self.top.inputs[1].shape[-1] if len(self.top.inputs) > 1 else 0

    @property
    def input_spec(self) -> tf.TensorSpec:
        features = self.top.inputs[0]
        return tf.TensorSpec(features.shape, features.dtype if self.trunk else tf.uint8)

    @property
    def embedded(self) -> tuple[tuple[int, ...], Any]:
        """The shape and type of what `embed` gives for one image."""
        if self.patches:
            grid, width = self.patches
            return (grid, grid, width * (self.sequences or 1)), np.int8
        spec = self.input_spec
        return tuple(side or 1 for side in spec.shape[1:]), spec.dtype.as_numpy_dtype

    @cached_property
    def variables(self) -> dict[str, keras.Variable]:
        """The top's. A user's layers may have other names in each build, so theirs go by order."""
        if self.own is None:
            return {variable.path: variable for variable in self.top.variables}
        return {f"own/{place}": variable for place, variable in enumerate(self.own.variables)}

    def weights(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(variable.numpy()) for name, variable in self.variables.items()}

    def assign(self, weights: Weights) -> None:
        for name, variable in self.variables.items():
            variable.assign(weights[name])

    def embed(self, images: np.ndarray, *, whole_map: bool = False) -> np.ndarray:
        """The trunk's features of uint8 images (n, size, size, channels)."""
        if self.trunk is None:
            return images
        if not self.sequences:
            return self._through_trunk(images, whole_map)
        shape, kind = self.embedded
        features = np.zeros(
            (len(images), *shape[:2], self.sequences, shape[2] // self.sequences), kind
        )
        rows, sequences = np.nonzero(images.any(axis=(1, 2)))
        if len(rows):
            pictures = images[rows, :, :, sequences, None]
            features[rows, :, :, sequences] = self._through_trunk(pictures, whole_map)
        return features.reshape(-1, *shape)

    def _through_trunk(self, images: np.ndarray, whole_map: bool) -> np.ndarray:
        if isinstance(self.trunk, Converted):
            return np.concatenate(list(cores.threads().map(self.trunk, images[:, None])))
        padding = np.zeros((-len(images) % _PIECE, *images.shape[1:]), np.uint8)
        pieces = np.concatenate([images, padding]).reshape(-1, _PIECE, *images.shape[1:])
        run = self._frozen_trunk
        output = 0 if whole_map else -1
        features = cores.threads().map(lambda piece: run(piece)[output].numpy(), pieces)
        return np.concatenate(list(features))[: len(images)]

    def split_at_stem(self) -> tuple[list[keras.Layer], Network]:
        """The stem's layers, and the rest of the top as a network that has them for its trunk."""
        end = self.top.get_layer(self.stem_end)
        pixels, factors = self.top.inputs
        stem = keras.Model(pixels, end.output)
        rest = keras.Model([end.output, factors], {"logits": self.top.output["logits"]})
        return stem.layers[1:], Network(rest, stem)

    def probabilities(self, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """(cases, classes) from the top's present weights. `owners` numbers each slice's case."""
        return self.case_probabilities(self.outputs(features), owners)

    def outputs(self, features: np.ndarray) -> Outputs:
        """As arrays. The last map is there only if the top scores patches."""
        step = 256 if self.averages or ON_GPU else 8 if self.trunk else 4
        run = self._outputs
        pieces = [features[start : start + step] for start in range(0, len(features), step)]
        done = cores.threads().map(lambda piece: [part.numpy() for part in run(piece)], pieces)
        return Outputs(*map(np.concatenate, zip(*done, strict=True)))

    def case_probabilities(self, outputs: Outputs, owners: np.ndarray) -> np.ndarray:
        return self._by_case(
            outputs._replace(last_map=np.zeros(0, np.float32)), owners.astype(np.int32)
        ).numpy()

    def infer(self, features: Tensor) -> Outputs:
        """Without dropout."""
        return self.forward(features, tf.ones((1, self.dropout_width)), training=False)

    def forward(self, features: Tensor, dropout_factors: Tensor, *, training: bool) -> Outputs:
        if self.own is None:
            # Keras would pass `training` on to a backbone's frozen batch normalisation.
            outputs = Outputs(**self.top([features, dropout_factors]))
        else:
            outputs = Outputs(**self.top(features, training=training))
        if outputs.log_weight is None:
            outputs = outputs._replace(log_weight=tf.zeros_like(outputs.logits[:, :1]))
        if outputs.peaks is None:
            outputs = outputs._replace(peaks=outputs.logits[:, None][:, :0])
        if outputs.logits.shape[-1] > 1:
            return outputs
        # A sigmoid unit is a softmax over its logit and zero.
        logits, peaks = (
            tf.concat([tf.zeros_like(each), each], -1) for each in (outputs.logits, outputs.peaks)
        )
        return outputs._replace(logits=logits, peaks=peaks)

    @cached_property
    def _outputs(self) -> Callable[[np.ndarray], Outputs]:
        def run(features: Tensor) -> Outputs:
            outputs = self.infer(features)
            return outputs if self.patches else outputs._replace(last_map=tf.zeros(0))

        return compiled(run, self.input_spec)

    @cached_property
    def _by_case(self) -> Callable[..., Tensor]:
        def run(outputs: Outputs, owners: Tensor) -> Tensor:
            logits = case_logits(outputs, owners)
            # A network that diverged knows nothing, and is then reported as collapsed.
            finite = tf.reduce_all(tf.math.is_finite(logits), axis=-1, keepdims=True)
            return tf.nn.softmax(tf.where(finite, logits, 0.0))

        count = self.top.output["peaks"].shape[1] if "peaks" in self.top.output else 0
        by_slice, peaks = tf.TensorSpec((None, None)), tf.TensorSpec((None, count, None))
        return compiled(
            run,
            Outputs(by_slice, tf.TensorSpec((0,)), by_slice, peaks),
            tf.TensorSpec((None,), tf.int32),
        )

    @cached_property
    def _frozen_trunk(self) -> Callable[[np.ndarray], list[Tensor]]:
        trunk: keras.Model = self.trunk
        assert trunk is not None

        def run(images: Tensor) -> list[Tensor]:
            features = trunk(images)
            if not self.averages:
                return [features]
            mean = tf.reduce_mean(tf.cast(features, tf.float32), (1, 2), keepdims=True)
            return [features, tf.cast(mean, features.dtype)]

        return compiled(run, tf.TensorSpec((_PIECE, *trunk.input_shape[1:]), tf.uint8))


def case_logits(outputs: Outputs, owners: Tensor) -> Tensor:
    """A soft maximum over each case's slices, since a lesion is in few of them. For a case of one
    it is that slice's logits. `owners` run upwards from 0."""
    log_share = outputs.log_weight - tf.gather(_log_sums(outputs.log_weight, owners), owners)
    logits = _log_sums(outputs.logits + log_share, owners)
    if not (count := outputs.peaks.shape[1]):
        return logits
    # Among thousands of patches, the soft maximum comes to rest on a single one. The mean of the
    # highest makes it learn from more of the lesion, and a stray patch count for less.
    return (logits + tf.reduce_mean(highest(outputs.peaks, owners, count), axis=-1)) / 2


def highest(peaks: Tensor, owners: Tensor, count: int) -> Tensor:
    """(cases, classes, count) of the slices' `peaks`, and far below 0 where a case has too few."""
    padded = tf.RaggedTensor.from_value_rowids(peaks, owners, validate=False).to_tensor(_NO_PATCH)
    cases, _, _, classes = tf.unstack(tf.shape(padded))
    by_class = tf.reshape(tf.einsum("cspk->cksp", padded), [cases, classes, -1])
    enough = tf.pad(by_class, [(0, 0), (0, 0), (0, count)], constant_values=_NO_PATCH)
    return tf.math.top_k(enough, count).values


def _log_sums(logs: Tensor, owners: Tensor) -> Tensor:
    peaks = tf.stop_gradient(tf.math.segment_max(logs, owners))
    return peaks + tf.math.log(tf.math.segment_sum(tf.exp(logs - tf.gather(peaks, owners)), owners))


def owners_of(sizes: np.ndarray) -> np.ndarray:
    """For cases of so many slices, each slice's case."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def slices_of(sizes: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """The positions of these cases' slices, where all cases' slices lie one after another."""
    starts, counts = (np.cumsum(sizes) - sizes)[cases], sizes[cases]
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def top_model(features: Tensor, dropout_factors: Tensor, **outputs: Tensor) -> keras.Model:
    return keras.Model([features, dropout_factors], outputs)


def weights_of(model: keras.Model) -> dict[str, np.ndarray]:
    return {variable.path: variable.numpy() for variable in model.variables}


def assign_weights(model: keras.Model, weights: Weights) -> None:
    for variable in model.variables:
        variable.assign(weights[variable.path])


@contextmanager
def layer_precision(precision: str, *, frozen: bool = False) -> Iterator[None]:
    """Layers made inside compute in `precision`. Weights that train stay float32."""
    before = keras.config.dtype_policy()
    mixed = precision == "bfloat16" and not frozen
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def pixels_input(blueprint: Blueprint, batch_size: int | None = None) -> Tensor:
    shape = blueprint.size, blueprint.size, blueprint.channels
    return keras.Input(shape, batch_size, name="pixels")


def dropout(vector: Tensor) -> tuple[Tensor, Tensor]:
    """The vector times dropout's factors, and the input through which they arrive."""
    factors = keras.Input(vector.shape[1:], name="dropout_factors")
    return keras.layers.Multiply(name="dropout")([vector, factors]), factors


def dense_head(vector: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The brain paper's head: logits, and the input of dropout's factors."""
    hidden, factors = dropout(keras.layers.Dense(256, activation="relu", name="hidden")(vector))
    return keras.layers.Dense(classes, dtype="float32", name="output")(hidden), factors


def pool_then_relu(features: Tensor, block: int) -> Tensor:
    """The same values and gradients as ReLU then pooling, on a quarter of the pixels."""
    pooled = keras.layers.MaxPooling2D(name=f"pool{block}")(features)
    return keras.layers.ReLU(name=f"relu{block}")(pooled)
