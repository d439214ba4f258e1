"""keras.optimizers.Adam's update, by the fused kernel: one pass over each weight, not ten."""

from collections.abc import Mapping

import numpy as np

from tumorlab.models.backend import keras, tf
from tumorlab.models.network import Tensor

# The papers' own, which are Keras's defaults.
_BETA_1, _BETA_2 = 0.9, 0.999


class Adam:
    def __init__(self, weights: Mapping[str, keras.Variable]) -> None:
        self._weights = weights
        self._moments = {
            f"{moment}/{name}": tf.Variable(tf.zeros(weight.shape))
            for moment in ("mean", "square")
            for name, weight in weights.items()
        }
        self._steps = tf.Variable(0.0)
        self._rate_and_epsilon = tf.Variable([0.0, 0.0])

    @property
    def gradient_specs(self) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(weight.shape) for weight in self._weights.values()]

    def start(self, learning_rate: float, epsilon: float) -> None:
        for variable in (*self._moments.values(), self._steps):
            variable.assign(tf.zeros_like(variable))
        self._rate_and_epsilon.assign([learning_rate, epsilon])

    def state(self) -> dict[str, np.ndarray]:
        moments = {name: np.asarray(variable.numpy()) for name, variable in self._moments.items()}
        return moments | {"steps": self._steps.numpy().reshape(1)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, variable in self._moments.items():
            variable.assign(state[name])
        self._steps.assign(state["steps"][0])

    def apply(self, gradients: list[Tensor], rate_factor: Tensor = 1.0) -> None:
        steps = self._steps.assign_add(1)
        for (name, weight), gradient in zip(self._weights.items(), gradients, strict=True):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.value.handle,
                m=self._moments[f"mean/{name}"].handle,
                v=self._moments[f"square/{name}"].handle,
                beta1_power=_BETA_1**steps,
                beta2_power=_BETA_2**steps,
                lr=self._rate_and_epsilon[0] * rate_factor,
                beta1=_BETA_1,
                beta2=_BETA_2,
                epsilon=self._rate_and_epsilon[1],
                grad=gradient,
            )
        for weight in self._weights.values():
            if weight.constraint:
                weight.assign(weight.constraint(weight))


def drawn_kernels(model: keras.Model, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Starting values, from `random`, for the kernels that Keras draws."""
    kernels = {}
    for layer in model.layers:
        initializer = getattr(layer, "kernel_initializer", None)
        if isinstance(initializer, keras.initializers.VarianceScaling):
            seeded = initializer.get_config() | {"seed": int(random.integers(2**31))}
            kernels[layer.kernel.path] = type(initializer)(**seeded)(layer.kernel.shape)
    return kernels
