"""The model that users get: one trunk, and a top with its calibration for each fold."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tumorlab.common import cores
from tumorlab.evaluation.calibration import Calibration, decide
from tumorlab.inference.explanation import Explainer
from tumorlab.inference.scope import Scope
from tumorlab.inputs.crop import model_input
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, Weights, owners_of, slices_of
from tumorlab.reading import pixel_hash
from tumorlab.results.about import Facts
from tumorlab.settings.schema import Preprocessing


@dataclass(frozen=True)
class Member:
    """One fold's top. `held_out` are the hashes of that fold's test images."""

    blueprint: Blueprint
    weights: Weights
    calibration: Calibration
    held_out: frozenset[str]


class TrainedOn(Facts):
    """`images` maps pixel hashes to perceptual ones. `patients` are hashes of IDs with `salt`."""

    images: dict[str, str]
    patients: list[str]
    salt: str


class ModelFacts(Facts):
    """What a model keeps of its result's `About`, and hashes of what it learned from."""

    name: str
    sequence: str
    marks: list[str]
    notes: list[str]
    configuration: str
    trained_on: TrainedOn


class Answers(NamedTuple):
    probabilities: np.ndarray
    thresholds: np.ndarray
    predicted: np.ndarray


# The same images as each network's top takes them.
Features = Mapping[Blueprint, np.ndarray]


@dataclass
class Classifier:
    """Folds share one network, unless their studies chose different numbers of trainable blocks."""

    networks: dict[Blueprint, Network]
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    members: list[Member]
    scope: Scope
    about: ModelFacts
    _top_in_use: threading.Lock = field(default_factory=threading.Lock)

    @property
    def blueprint(self) -> Blueprint:
        """The first fold's. The others differ from it at most in their trainable blocks."""
        return self.members[0].blueprint

    def voters(self, cases: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """bool (cases, members). All members vote on a new case. A case of the model's own cohort
        gets the answer of the folds that never learned from it, as it did in the run."""
        hashes = [set(map(pixel_hash, slices)) for slices in cases]
        held_out = np.array([[images <= m.held_out for m in self.members] for images in hashes])
        return held_out | ~held_out.any(axis=1, keepdims=True)

    def inputs(self, slices: Sequence[np.ndarray]) -> np.ndarray:
        prepare = partial(
            model_input, preprocessing=self.preprocessing, channels=self.blueprint.channels
        )
        return np.stack(list(cores.threads().map(prepare, slices)))

    def answer(self, features: Features, sizes: np.ndarray, voters: np.ndarray) -> Answers:
        """For cases of so many slices: the voters' mean calibrated probability, against their mean
        threshold."""
        total = np.zeros((len(voters), len(self.classes)))
        for member, cases in self._each_member(voters):
            own = features[member.blueprint][slices_of(sizes, cases)]
            plain = self.networks[member.blueprint].probabilities(own, owners_of(sizes[cases]))
            total[cases] += member.calibration.apply(plain)
        votes = voters.sum(axis=1)
        probabilities = total / votes[:, None]
        thresholds = voters @ [member.calibration.threshold for member in self.members] / votes
        return Answers(probabilities, thresholds, decide(probabilities, thresholds))

    def explain(self, slices: Sequence[np.ndarray], predicted: np.ndarray) -> list[np.ndarray]:
        """For each slice, a map of its size, from 0 to 1, of the evidence for the disease or,
        with more than two classes, for the predicted one."""
        targets = predicted if len(self.classes) > 2 else np.ones_like(predicted)
        inputs = self.inputs(slices)
        features = {each: net.embed(inputs, whole_map=True) for each, net in self.networks.items()}
        evidence: list[Any] = [0] * len(slices)
        for member, rows in self._each_member(self.voters([[pixels] for pixels in slices])):
            explainer = self._explainers[member.blueprint]
            maps = explainer.evidence(features[member.blueprint][rows], targets[rows])
            for row, found in zip(rows, maps, strict=True):
                evidence[row] += found
        # Every network of a model ends in the same map.
        on_slice = self._explainers[self.blueprint].on_slice
        return [
            on_slice(found, pixels, self.preprocessing)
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
                    self.networks[member.blueprint].assign(member.weights)
                    yield member, np.flatnonzero(votes)
