"""What gets one answer: a slice, or a visit's whole scans. Each knows its way back to the user's
own pixels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tumorlab.inference.classifier import Classifier
from tumorlab.inference.scope import Scope
from tumorlab.inputs.crop import back_on_slice, model_input
from tumorlab.inputs.stack import Stack, stack_of
from tumorlab.reading import pixel_hash
from tumorlab.reading.appearance import signs_of_no_scan
from tumorlab.reading.geometry import resized, spacing_of
from tumorlab.reading.whole import Lattice, Volume
from tumorlab.settings.schema import Preprocessing

KEY_SLICES = 5


@dataclass(frozen=True, eq=False)
class Case(ABC):
    """`inputs` are uint8 (slices, size, size, channels), and `images` the hashes of what they were
    made from. With an `objection`, it is outside the model's scope."""

    inputs: np.ndarray
    images: frozenset[str]
    objection: str

    @abstractmethod
    def placed(self, maps: np.ndarray) -> np.ndarray:
        """Maps of the inputs, from 0 to 1 and of any size, on the user's own slices."""

    def key_slices(self, evidence: np.ndarray) -> tuple[int, ...]:
        """The numbers of the slices with the most evidence, in order."""
        return ()


@dataclass(frozen=True, eq=False)
class SliceCase(Case):
    pixels: np.ndarray
    preprocessing: Preprocessing

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        pixels: np.ndarray,
        sequence: str = "",
        plane: str = "",
        signs: tuple[str, ...] | None = None,
    ) -> Self:
        """`signs` are those of no scan, if an audit has them already."""
        scope, preprocessing = classifier.scope, classifier.preprocessing
        objection = scope.objection_to_scan(sequence, plane) or scope.objection_to_signs(
            signs_of_no_scan(pixels) if signs is None else signs
        )
        inputs = model_input(pixels, preprocessing, classifier.blueprint.channels)[None]
        return cls(inputs, frozenset([pixel_hash(pixels)]), objection, pixels, preprocessing)

    def placed(self, maps: np.ndarray) -> np.ndarray:
        on_input = cv2.resize(maps[0], self.inputs.shape[1:3])
        return back_on_slice(on_input, self.pixels, self.preprocessing)[None]


@dataclass(frozen=True, eq=False)
class WholeCase(Case):
    """Its slices are those of the `lead`."""

    stack: Stack
    volumes: Mapping[str, Volume]

    @classmethod
    def of(cls, classifier: Classifier, volumes: Mapping[str, Volume]) -> Self:
        """`volumes` go by the model's names. One that is outside its scope is left out."""
        layout, scope = classifier.layout, classifier.scope
        assert layout
        objections = {
            name: _objection(volumes[name], part)
            for name, part in zip(layout.sequences, scope.parts, strict=True)
            if name in volumes
        }
        objection = ""
        if all(objections.values()):
            objection = next(iter(objections.values()))
        else:
            volumes = {name: volumes[name] for name, cause in objections.items() if not cause}
        stack = stack_of(volumes, layout, classifier.preprocessing)
        objection = objection or scope.objection_to_length(len(stack.pixels))
        if not stack.used:
            objection = objection or "Hardly any tissue shows in the part that the model reads."
        images = frozenset(volume.image for volume in volumes.values())
        return cls(stack.pixels, images, objection, stack, volumes)

    @property
    def lead(self) -> Volume:
        return self.volumes[self.stack.lead]

    def placed(self, maps: np.ndarray) -> np.ndarray:
        levels = np.rint(maps * 255).astype(np.uint8)
        return Volume.on(self._lattice_of(maps), levels).on_slices_of(self.lead) / np.float32(255)

    def key_slices(self, evidence: np.ndarray) -> tuple[int, ...]:
        to_lead = np.linalg.inv(self.lead.lattice.affine) @ self._lattice_of(evidence).affine
        numbers = []
        for index in np.argsort(-evidence.sum(axis=(1, 2)), kind="stable"):
            row, column = np.unravel_index(evidence[index].argmax(), evidence.shape[1:])
            place = to_lead[2] @ [column, row, index, 1]
            numbers.append(1 + int(np.abs(self.lead.places - place + 1e-3).argmin()))
        return tuple(dict.fromkeys(numbers))[:KEY_SLICES]

    def _lattice_of(self, maps: np.ndarray) -> Lattice:
        shape, affine = self.stack.lattice
        return Lattice(maps.shape, resized(affine, shape[1:], maps.shape[1:]))


def _objection(volume: Volume, scope: Scope) -> str:
    step = spacing_of(volume.lattice.affine)[2]
    return scope.objection_to_plane(volume.plane, step) or scope.objection_to_signs(
        signs_of_no_scan(volume.portrait())
    )
