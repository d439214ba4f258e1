"""The model that users get: one trunk, and a top with its calibration for each fold."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from tumorlab.evaluation.calibration import Calibration
from tumorlab.inference.clinical import Clinical
from tumorlab.inference.explanation import Explainer, on_input
from tumorlab.inference.scope import Scope
from tumorlab.inference.voting import vote, vote_with_covariates
from tumorlab.inputs.stack import Layout
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.condenser import attention_of
from tumorlab.models.network import Network, Outputs, Weights, owners_of, slices_of
from tumorlab.reading.values import Covariate
from tumorlab.results.about import Facts
from tumorlab.settings.schema import Preprocessing


@dataclass(frozen=True)
class Member:
    """One fold's top. `held_out` are the hashes of that fold's test images."""

    blueprint: Blueprint
    weights: Weights
    calibration: Calibration
    held_out: frozenset[str]
    clinical: Clinical | None = None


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
    """The first five are by case, and the others by slice, on the network's own coarse grids.

    by_fold: each voting fold's probabilities from the images alone.
    evidence: for the disease or, with more than two classes, for the predicted one. Of a model
        that outlines, each patch's probability of lying in a lesion.
    outlines: each fine pixel's probability of that, to be cut at its case's `outline_thresholds`.
    """

    probabilities: np.ndarray
    thresholds: np.ndarray
    predicted: np.ndarray
    by_fold: np.ndarray
    outline_thresholds: np.ndarray
    evidence: np.ndarray | None
    outlines: np.ndarray | None


# The same images as each network's trunk describes them.
Features = Mapping[Blueprint, np.ndarray]


@dataclass
class Classifier:
    """Folds share one network, unless their studies chose different numbers of trainable blocks.

    With a `layout` it reads whole scans. `lesion_free` is the class whose cases have no lesion.
    """

    networks: dict[Blueprint, Network]
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    members: list[Member]
    scope: Scope
    about: ModelFacts
    layout: Layout | None = None
    lesion_free: str | None = None
    _top_in_use: threading.Lock = field(default_factory=threading.Lock)

    @property
    def blueprint(self) -> Blueprint:
        """The first fold's. The others differ from it at most in their trainable blocks."""
        return self.members[0].blueprint

    @property
    def clinical(self) -> list[Clinical]:
        """Each fold's, if it answers from covariates as well as from the images."""
        return [member.clinical for member in self.members if member.clinical]

    @property
    def covariates(self) -> list[Covariate]:
        return [term.covariate for fold in self.clinical[:1] for term in fold.terms]

    def voters(self, images: frozenset[str]) -> np.ndarray:
        """bool (members,). All members vote on a new case. A case of the model's own cohort gets
        the answer of the folds that never learned from it, as it did in the run."""
        held_out = np.array([images <= member.held_out for member in self.members])
        return held_out | ~held_out.any()

    def answer(
        self,
        inputs: np.ndarray,
        features: Features,
        sizes: np.ndarray,
        voters: np.ndarray,
        covariates: pd.DataFrame,
        *,
        outline: bool,
    ) -> Answers:
        """For cases of so many slices: the mean of their voters, each calibrated."""
        shares, owners = voters / voters.sum(axis=1, keepdims=True), owners_of(sizes)
        by_fold = np.zeros((*voters.shape, len(self.classes)))
        outline_thresholds = np.zeros(len(voters))
        maps: dict[str, np.ndarray] = {}
        for number, member, cases in self._each_member(voters):
            network, rows = self.networks[member.blueprint], slices_of(sizes, cases)
            own = features[member.blueprint]
            own = own if len(rows) == len(own) else own[rows]
            plain, found = _read(network, own, sizes[cases], inputs[rows] if outline else None)
            share = shares[:, number]
            by_fold[cases, number] = member.calibration.apply(plain)
            if network.condenser:
                outline_thresholds += share * network.condenser.threshold
            for name, values in found.items():
                total = maps.setdefault(name, np.zeros((len(owners), *values.shape[1:]), "float32"))
                total[rows] += (values.T * share[owners[rows]]).T
        probabilities, thresholds, predicted = self.vote(by_fold, voters, covariates)
        evidence = maps.get("lesion")
        if "shares" in maps:
            units = np.minimum(self._targets(predicted), maps["shares"].shape[-1] - 1)
            evidence = maps["shares"][np.arange(len(owners)), :, :, units[owners]]
        verdicts = probabilities, thresholds, predicted, by_fold, outline_thresholds
        return Answers(*verdicts, evidence, maps.get("outlines"))

    def vote(
        self, by_fold: np.ndarray, voters: np.ndarray, covariates: pd.DataFrame
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.clinical:
            return vote_with_covariates(by_fold, self.clinical, voters, covariates)
        return vote(by_fold, [member.calibration.threshold for member in self.members], voters)

    def gradient_evidence(
        self, inputs: np.ndarray, predicted: np.ndarray, voters: np.ndarray
    ) -> np.ndarray:
        """As `Answers.evidence`, for lone slices, where the top does not give it by itself."""
        features = {each: net.embed(inputs, whole_map=True) for each, net in self.networks.items()}
        evidence: list[Any] = [0] * len(inputs)
        for _, member, rows in self._each_member(voters):
            own, targets = features[member.blueprint][rows], self._targets(predicted)[rows]
            maps = self._explainers[member.blueprint].evidence(own, targets)
            for row, found in zip(rows, maps, strict=True):
                evidence[row] += found
        return np.stack(evidence)

    def heat(self, evidence: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """One case's evidence on its inputs, from 0 to 1. Every case has the same scale: none is
        brighter than the probability that it has a lesion."""
        network, outlines = self.networks[self.blueprint], self.blueprint.outlines
        heat = np.stack([on_input(each, self.blueprint.size, network.cells) for each in evidence])
        heat /= max(heat.max(), 1) if outlines else heat.max() or 1
        if self.lesion_free:
            return heat * np.float32(1 - probabilities[self.classes.index(self.lesion_free)])
        is_for_the_second = len(self.classes) == 2 and not outlines
        return heat * np.float32(probabilities[1]) if is_for_the_second else heat

    def _targets(self, predicted: np.ndarray) -> np.ndarray:
        return predicted if len(self.classes) > 2 else np.ones_like(predicted)

    @cached_property
    def _explainers(self) -> dict[Blueprint, Explainer]:
        return {each: Explainer(network, each.size) for each, network in self.networks.items()}

    def _each_member(self, voters: np.ndarray) -> Iterator[tuple[int, Member, np.ndarray]]:
        """Each voting member with its cases, while its network holds its weights."""
        with self._top_in_use:
            for number, member in enumerate(self.members):
                if voters[:, number].any():
                    network = self.networks[member.blueprint]
                    network.assign(member.weights)
                    if network.condenser:
                        network.condenser.assign(member.weights)
                    yield number, member, np.flatnonzero(voters[:, number])


def _read(
    network: Network, features: np.ndarray, sizes: np.ndarray, to_outline: np.ndarray | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """One member's plain probabilities, and by name the maps that it gives of each slice."""
    maps, owners = {}, owners_of(sizes)
    if condenser := network.condenser:
        reduced = condenser.components(features)
        lesion = condenser.locate(reduced, sizes)
        features = np.concatenate([reduced, attention_of(reduced, lesion)], axis=-1)
        if condenser.outliner and lesion is not None:
            maps["lesion"] = expit(lesion)
            if to_outline is not None:
                maps["outlines"] = condenser.outliner.outlines(reduced, sizes, to_outline, lesion)
    outputs = network.outputs(features)
    if network.patches and "lesion" not in maps:
        maps["shares"] = _shares_in_case(outputs, sizes)
    return network.case_probabilities(outputs, owners), maps


def _shares_in_case(outputs: Outputs, sizes: np.ndarray) -> np.ndarray:
    """Each patch's share in its case's logits."""
    logits = outputs.logits[:, -outputs.last_map.shape[-1] :] + outputs.log_weight
    slices = [softmax(each, axis=0) for each in np.split(logits, np.cumsum(sizes)[:-1])]
    return outputs.last_map * np.concatenate(slices)[:, None, None]
