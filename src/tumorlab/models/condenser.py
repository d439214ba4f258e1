"""What stands between the frozen trunk and the top, where there are whole scans or masks. It is
fitted first, and then stays as it is."""

from collections.abc import Mapping

import numpy as np

from tumorlab.models.blueprint import Blueprint
from tumorlab.models.components import Components, is_tissue
from tumorlab.models.outliner import Outliner

# The top's last channel is the logarithm of the attention that a patch gets, in these steps.
ATTENTION_STEP = 1 / 6
_AIR = -127
# Where no lesion is found, the top reads all tissue.
_LEAST_ATTENTION = -8


class Condenser:
    def __init__(self, blueprint: Blueprint) -> None:
        self.outliner = Outliner(blueprint) if blueprint.outlines else None
        self.components = Components(np.empty(0), np.empty(0))
        self.threshold = 0.5  # of the outline

    def weights(self) -> dict[str, np.ndarray]:
        weights = {f"components/{name}": each for name, each in self.components._asdict().items()}
        if self.outliner:
            weights |= {each.path: each.numpy() for each in self.outliner.model.variables}
            weights["outliner/threshold"] = np.array([self.threshold])
        return weights

    def assign(self, weights: Mapping[str, np.ndarray]) -> None:
        self.components = Components(weights["components/means"], weights["components/bases"])
        if self.outliner:
            for variable in self.outliner.model.variables:
                variable.assign(weights[variable.path])
            self.threshold = float(weights["outliner/threshold"][0])

    def locate(self, reduced: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
        """Each patch's logit of lying in a lesion, if masks taught that."""
        return self.outliner.patches(reduced, sizes) if self.outliner else None


def attention_of(reduced: np.ndarray, lesion: np.ndarray | None) -> np.ndarray:
    """int8 (slices, grid, grid, 1). Without a `lesion`, all tissue counts alike."""
    logs = 0 if lesion is None else np.fmax(-np.logaddexp(0, -lesion), _LEAST_ATTENTION)
    steps = np.where(is_tissue(reduced), np.rint(np.divide(logs, ATTENTION_STEP)), _AIR)
    return steps.astype(np.int8)[..., None]
