"""A cohort: a row per labelled slice, with the pixels left on disk."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tumorlab.cohorts.origins import Origin


@dataclass(frozen=True)
class Cohort:
    """`table`, `details` and `traits` share one RangeIndex.

    A case is the unit of a label, a loss and a prediction: the rows that share `table.case`. A
    slice that was chosen by itself is a case of one.

    `table` also holds path (as the user knows it; `vol.nii.gz#12` for a volume's slice), label,
    patient, sequence, given_split and lesion (the mask's hash), each "" when unknown, image (the
    pixel hash), scan (shared by the slices of a volume or study) and rule (which chose a volume's
    slices, if any). `details` describes the files, `traits` the patients; neither identifies
    anyone. Two `classes` are (negative, positive), more are sorted. Every result must carry the
    `notes`. `remarks` may name patients, and are shown to the user alone.
    """

    table: pd.DataFrame
    details: pd.DataFrame
    traits: pd.DataFrame
    classes: tuple[str, ...]
    passed_over: Counter[str]
    notes: tuple[str, ...]
    origins: tuple[Origin, ...] = field(repr=False)
    patient_source: str = ""
    remarks: tuple[str, ...] = field(default=(), repr=False)

    def pixels(self, row: int) -> np.ndarray:
        """uint8 (H, W) or (H, W, 3). Thread-safe; fastest in row order, where rows are volumes."""
        return self.origins[row].pixels()

    def mask(self, row: int) -> np.ndarray | None:
        """bool (H, W), or None where no lesion is marked."""
        return self.origins[row].mask()

    def subset(self, rows: Sequence[int]) -> "Cohort":
        """These rows, numbered from 0."""
        rows = list(rows)
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            details=self.details.iloc[rows].reset_index(drop=True),
            traits=self.traits.iloc[rows].reset_index(drop=True),
            origins=tuple(self.origins[row] for row in rows),
        )
