"""The model that users get: one trunk, and a top with its calibration for each fold."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tumorlab import __version__
from tumorlab.data.crop import input_window, model_input
from tumorlab.data.reading import pixel_hash
from tumorlab.errors import InputError
from tumorlab.evaluation.calibration import Calibration, decide
from tumorlab.files import read_json, write_json
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.explanation import Explainer
from tumorlab.models.network import Network, Weights, assign_weights, weights_of
from tumorlab.models.precision import choose_precision
from tumorlab.models.registry import build_network
from tumorlab.settings import Preprocessing

FORMAT = 1
DESCRIPTION_FILE = "model.json"


@dataclass(frozen=True)
class Member:
    """One fold's top. `held_out` are the hashes of that fold's test images."""

    weights: Weights
    calibration: Calibration
    held_out: frozenset[str]


class Answers(NamedTuple):
    probabilities: np.ndarray
    thresholds: np.ndarray
    predicted: np.ndarray


@dataclass
class Classifier:
    """`about` holds the run's marks and notes, and hashes of what the model learned from."""

    network: Network
    blueprint: Blueprint
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    members: list[Member]
    about: dict[str, Any]
    _top_in_use: threading.Lock = field(default_factory=threading.Lock)

    def voters(self, slices: Sequence[np.ndarray]) -> np.ndarray:
        """bool (slices, members). All members vote on a new image. An image of the model's own
        cohort gets the answer of the folds that never learned from it, as it did in the run."""
        hashes = [pixel_hash(pixels) for pixels in slices]
        held_out = np.array([[image in m.held_out for m in self.members] for image in hashes])
        return held_out | ~held_out.any(axis=1, keepdims=True)

    def inputs(self, slices: Sequence[np.ndarray]) -> np.ndarray:
        channels = self.blueprint.channels
        return np.stack([model_input(pixels, self.preprocessing, channels) for pixels in slices])

    def answer(self, features: np.ndarray, voters: np.ndarray) -> Answers:
        """The voters' mean calibrated probability, against their mean threshold."""
        total = np.zeros((len(features), len(self.classes)))
        for member, rows in self._each_member(voters):
            total[rows] += member.calibration.apply(self.network.probabilities(features[rows]))
        votes = voters.sum(axis=1)
        probabilities = total / votes[:, None]
        thresholds = voters @ [member.calibration.threshold for member in self.members] / votes
        return Answers(probabilities, thresholds, decide(probabilities, thresholds))

    def explain(self, slices: Sequence[np.ndarray], predicted: np.ndarray) -> list[np.ndarray]:
        """For each slice, a map of its size, from 0 to 1, of the evidence for the disease or,
        with more than two classes, for the predicted one."""
        targets = predicted if len(self.classes) > 2 else np.ones_like(predicted)
        features = self.network.embed(self.inputs(slices), whole_map=True)
        evidence: list[Any] = [0] * len(slices)
        for _, rows in self._each_member(self.voters(slices)):
            maps = self._explainer.evidence(features[rows], targets[rows])
            for row, found in zip(rows, maps, strict=True):
                evidence[row] += found
        return [
            self._explainer.on_slice(found, pixels, input_window(pixels, self.preprocessing))
            for found, pixels in zip(evidence, slices, strict=True)
        ]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        if self.network.trunk is not None:
            (folder / "trunk.safetensors").write_bytes(save(weights_of(self.network.trunk)))
        for number, member in enumerate(self.members, start=1):
            (folder / f"top-{number}.safetensors").write_bytes(save(dict(member.weights)))
        description = {
            "format": FORMAT,
            "tumorlab": __version__,
            "blueprint": asdict(self.blueprint),
            "preprocessing": self.preprocessing.model_dump(),
            "classes": self.classes,
            "members": [
                {"calibration": asdict(member.calibration), "held_out": sorted(member.held_out)}
                for member in self.members
            ],
            "about": self.about,
        }
        write_json(folder / DESCRIPTION_FILE, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            saved = read_json(folder / DESCRIPTION_FILE)
            if saved["format"] <= FORMAT:
                return cls._from_saved(folder, saved)
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise InputError(
                f"The model in {folder} is damaged ({error}). Copy its whole folder again."
            ) from error
        raise InputError(f"{folder} was saved by tumorlab {saved['tumorlab']}. Upgrade to use it.")

    @classmethod
    def _from_saved(cls, folder: Path, saved: dict[str, Any]) -> Self:
        blueprint = Blueprint(**saved["blueprint"])
        if blueprint.precision != "float32":
            blueprint = replace(blueprint, precision=choose_precision("auto"))
        network = build_network(blueprint, pretrained=False)
        if network.trunk is not None:
            assign_weights(network.trunk, load_file(folder / "trunk.safetensors"))
        members = [
            Member(
                load_file(folder / f"top-{number}.safetensors"),
                Calibration(**member["calibration"]),
                frozenset(member["held_out"]),
            )
            for number, member in enumerate(saved["members"], start=1)
        ]
        preprocessing = Preprocessing(**saved["preprocessing"])
        classes = tuple(saved["classes"])
        return cls(network, blueprint, preprocessing, classes, members, saved["about"])

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.network, self.blueprint.size)

    def _each_member(self, voters: np.ndarray) -> Iterator[tuple[Member, np.ndarray]]:
        """Each voting member with its rows, while the network's top holds its weights."""
        with self._top_in_use:
            for member, votes in zip(self.members, voters.T, strict=True):
                if votes.any():
                    assign_weights(self.network.top, member.weights)
                    yield member, np.flatnonzero(votes)
