"""The model that users get: one trunk, and a top with its calibration for each fold."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tumorlab.evaluation.calibration import Calibration, decide
from tumorlab.inference.explanation import Explainer
from tumorlab.inference.scope import Scope
from tumorlab.inputs.crop import input_window, model_input
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, Weights, assign_weights
from tumorlab.reading import pixel_hash
from tumorlab.settings.schema import Preprocessing


@dataclass(frozen=True)
class Member:
    """One fold's top. `held_out` are the hashes of that fold's test images."""

    blueprint: Blueprint
    weights: Weights
    calibration: Calibration
    held_out: frozenset[str]


class Answers(NamedTuple):
    probabilities: np.ndarray
    thresholds: np.ndarray
    predicted: np.ndarray


# The same images as each network's top takes them.
Features = Mapping[Blueprint, np.ndarray]


@dataclass
class Classifier:
    """Folds share one network, unless their studies chose different numbers of trainable blocks.

    `about` holds the run's marks and notes, and hashes of what the model learned from.
    """

    networks: dict[Blueprint, Network]
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    members: list[Member]
    scope: Scope
    about: dict[str, Any]
    _top_in_use: threading.Lock = field(default_factory=threading.Lock)

    @property
    def blueprint(self) -> Blueprint:
        """The first fold's. The others differ from it at most in their trainable blocks."""
        return self.members[0].blueprint

    def voters(self, slices: Sequence[np.ndarray]) -> np.ndarray:
        """bool (slices, members). All members vote on a new image. An image of the model's own
        cohort gets the answer of the folds that never learned from it, as it did in the run."""
        hashes = [pixel_hash(pixels) for pixels in slices]
        held_out = np.array([[image in m.held_out for m in self.members] for image in hashes])
        return held_out | ~held_out.any(axis=1, keepdims=True)

    def features(self, slices: Sequence[np.ndarray], *, whole_map: bool = False) -> Features:
        channels = self.blueprint.channels
        inputs = np.stack([model_input(pixels, self.preprocessing, channels) for pixels in slices])
        return {
            blueprint: network.embed(inputs, whole_map=whole_map)
            for blueprint, network in self.networks.items()
        }

    def answer(self, features: Features, voters: np.ndarray) -> Answers:
        """The voters' mean calibrated probability, against their mean threshold."""
        total = np.zeros((len(voters), len(self.classes)))
        for member, rows in self._each_member(voters):
            plain = self.networks[member.blueprint].probabilities(features[member.blueprint][rows])
            total[rows] += member.calibration.apply(plain)
        votes = voters.sum(axis=1)
        probabilities = total / votes[:, None]
        thresholds = voters @ [member.calibration.threshold for member in self.members] / votes
        return Answers(probabilities, thresholds, decide(probabilities, thresholds))

    def explain(self, slices: Sequence[np.ndarray], predicted: np.ndarray) -> list[np.ndarray]:
        """For each slice, a map of its size, from 0 to 1, of the evidence for the disease or,
        with more than two classes, for the predicted one."""
        targets = predicted if len(self.classes) > 2 else np.ones_like(predicted)
        features = self.features(slices, whole_map=True)
        evidence: list[Any] = [0] * len(slices)
        for member, rows in self._each_member(self.voters(slices)):
            explainer = self._explainers[member.blueprint]
            maps = explainer.evidence(features[member.blueprint][rows], targets[rows])
            for row, found in zip(rows, maps, strict=True):
                evidence[row] += found
        # Every network of a model ends in the same map.
        on_slice = self._explainers[self.blueprint].on_slice
        return [
            on_slice(found, pixels, input_window(pixels, self.preprocessing))
            for found, pixels in zip(evidence, slices, strict=True)
        ]

    @cached_property
    def _explainers(self) -> dict[Blueprint, Explainer]:
        return {each: Explainer(network, each.size) for each, network in self.networks.items()}

    def _each_member(self, voters: np.ndarray) -> Iterator[tuple[Member, np.ndarray]]:
        """Each voting member with its rows, while its network's top holds its weights."""
        with self._top_in_use:
            for member, votes in zip(self.members, voters.T, strict=True):
                if votes.any():
                    assign_weights(self.networks[member.blueprint].top, member.weights)
                    yield member, np.flatnonzero(votes)
