"""A network with its compiled steps, kept between folds and trials."""

import gc
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tumorlab.common import cores
from tumorlab.models.backend import ON_GPU, compiled, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Tensor, case_logits, highest
from tumorlab.models.own_network import from_function
from tumorlab.models.registry import build_network
from tumorlab.training.adam import Adam, drawn_kernels

_SUSPECTS = 10  # times the patches that make a case's logit
_LARGE_TOP = 2_000_000
_STEM_BYTES = 2**28  # of activations that wait for the backward pass


class Batch(NamedTuple):
    """The first three are by slice: `owners` are each slice's case, from 0. `labels` and `weights`
    are by case."""

    inputs: Tensor
    dropout_factors: Tensor
    owners: Tensor
    labels: Tensor
    weights: Tensor

    def shards(self, count: int) -> Iterator[Batch]:
        """Cut between cases."""
        for cases in np.array_split(np.arange(len(self.labels)), min(count, len(self.labels))):
            own = slice(*np.searchsorted(self.owners, [cases[0], cases[-1] + 1]))
            owners = self.owners[own] - np.int32(cases[0])
            by_slice = self.inputs[own], self.dropout_factors[own], owners
            yield Batch(*by_slice, self.labels[cases], self.weights[cases])


class Trainer:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.network = build_network(blueprint)
        top = self.network.top
        self._built_weights = self.network.weights()
        names = {id(variable): name for name, variable in self.network.variables.items()}
        self._adam = Adam({names[id(each)]: each for each in top.trainable_variables})
        # TensorFlow computes `_stepped`: all of the top, or what follows the stem.
        self._stem, self._stepped = None, self.network
        if self.network.stem_end and blueprint.precision == "float32" and not ON_GPU:
            from tumorlab.kernels.stem import Stem

            layers, self._stepped = self.network.split_at_stem()
            self._stem = Stem(layers)
        self._shard = self._shard_size()

        batch = Batch(
            self._stepped.input_spec,
            tf.TensorSpec((None, self.network.dropout_width)),
            tf.TensorSpec((None,), tf.int32),
            tf.TensorSpec((None,), tf.int32),
            tf.TensorSpec((None,)),
        )
        gradients = self._adam.gradient_specs
        if self._shard is None:
            self._whole_step = compiled(self._learn, *batch)
        else:
            self._shard_step = compiled(self._gradients, *batch)
            self._add = compiled(
                lambda sums, more: list(map(tf.add, sums, more, strict=True)), gradients, gradients
            )
            self._apply_step = compiled(self._adam.apply, gradients)

    def start(self, random: np.random.Generator, learning_rate: float, epsilon: float) -> None:
        """As if newly built: pretrained weights restored, the others drawn from `random`."""
        self.network.assign(self._starting_weights(random))
        self._adam.start(learning_rate, epsilon)

    def state(self) -> dict[str, np.ndarray]:
        return self.network.weights() | self._adam.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.network.assign(state)
        self._adam.restore(state)

    def step(self, batch: Batch) -> np.ndarray:
        """One update on the batch's weighted sum of losses. Returns the probabilities before it."""
        if self._shard is None:
            return self._whole_step(*batch).numpy()
        shards = batch.shards(math.ceil(len(batch.owners) / self._shard))
        # The stem spreads a shard over the threads by itself.
        each: Any = map if self._stem else cores.threads().map
        total, probabilities = None, []
        # Summed in a fixed order, whichever thread finishes first.
        for gradients, shard_probabilities in each(self._gradients_of, shards):
            total = gradients if total is None else self._add(total, gradients)
            probabilities.append(shard_probabilities.numpy())
        self._apply_step(total)
        return np.concatenate(probabilities)

    def probabilities(self, inputs: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """As `Network.probabilities`."""
        features = self._stem.forward(inputs) if self._stem else inputs
        return self._stepped.probabilities(features, owners)

    def _gradients_of(self, shard: Batch) -> tuple[list[Tensor], Tensor]:
        if self._stem is None:
            return self._shard_step(*shard)
        features = self._stem.forward(shard.inputs, remember=True)
        (of_features, *of_rest), probabilities = self._shard_step(features, *shard[1:])
        return [*self._stem.backward(of_features.numpy()), *of_rest], probabilities

    def _starting_weights(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        if self.blueprint.own:
            fresh = from_function(self.blueprint, int(random.integers(2**31)))
            return dict(zip(self.network.variables, fresh.variables, strict=True))
        return self._built_weights | drawn_kernels(self.network.top, random)

    def _shard_size(self) -> int | None:
        # A user's model may normalise by the whole batch, or keep state from step to step.
        if ON_GPU or self.network.averages or self.blueprint.own:
            return None
        if self._stem:
            return max(1, _STEM_BYTES // self._stem.bytes_per_image)
        # Each shard has a gradient of every weight, which outweighs the cache in a large top.
        if self.network.top.count_params() > _LARGE_TOP:
            return 8 if cores.of_machine() > 2 else 16
        return 8

    def _gradients(self, *parts: Tensor) -> tuple[list[Tensor], Tensor]:
        batch = Batch(*parts)
        with tf.GradientTape() as tape:
            sources = [variable.value for variable in self._stepped.top.trainable_variables]
            if self._stem:
                tape.watch(batch.inputs)
                sources.insert(0, batch.inputs)
            outputs = self._stepped.forward(batch.inputs, batch.dropout_factors, training=True)
            logits = case_logits(outputs, batch.owners)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.labels, logits)
            if outputs.peaks.shape[1] and self.blueprint.classes == 2:
                losses += _false_alarms(outputs.peaks, batch)
            loss = tf.reduce_sum(losses * batch.weights)
            for penalty in self.network.top.losses:
                loss += tf.cast(tf.reduce_sum(penalty), tf.float32)
        gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, gradients)), tf.nn.softmax(logits)

    def _learn(self, *batch: Tensor) -> Tensor:
        gradients, probabilities = self._gradients(*batch)
        self._adam.apply(gradients)
        return probabilities


def _false_alarms(peaks: Tensor, batch: Batch) -> Tensor:
    """A negative case says more than its label: none of its patches shows the disease."""
    suspects = highest(peaks, batch.owners, _SUSPECTS * peaks.shape[1])[:, 1]
    return tf.where(batch.labels == 0, tf.reduce_mean(tf.nn.softplus(suspects), axis=-1), 0.0)


_current: list[Trainer] = []


def trainer_for(blueprint: Blueprint) -> Trainer:
    """One trainer lives at a time, and the last is let go before the next is built."""
    if not _current or _current[0].blueprint != blueprint:
        _current.clear()
        gc.collect()
        _current.append(Trainer(blueprint))
    return _current[0]
