"""A cohort: a row per labelled slice, whole scan or case, with the pixels left on disk."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tumorlab.cohorts.examinations import Examination
from tumorlab.cohorts.origins import Origin
from tumorlab.cohorts.slices import WHOLE


@dataclass(frozen=True)
class Cohort:
    """`table`, `details` and `traits` share one RangeIndex.

    A case is the unit of a label, a loss and a prediction. A chosen slice is a case by itself.
    Whole scans are read and audited one to a row; `cases.as_cases` then joins those that share
    `table.case`.

    `table` also holds path (as the user knows it; `vol.nii.gz#12` for a volume's slice), label,
    patient, sequence, given_split and lesion (the mask's hash), each "" when unknown, image (the
    pixel hash), scan (shared by the slices of a volume or study) and rule (which chose a volume's
    slices, or `WHOLE`). `details` describes the files, `traits` the patients; neither identifies
    anyone. Two `classes` are (negative, positive), more are sorted. Every result must carry the
    `notes`. `remarks` may name patients, and are shown to the user alone. `headers` are the user's
    own for the label and each of `facts`.
    """

    table: pd.DataFrame
    details: pd.DataFrame
    traits: pd.DataFrame
    classes: tuple[str, ...]
    passed_over: Counter[str]
    notes: tuple[str, ...]
    origins: tuple[Origin | Examination, ...] = field(repr=False)
    patient_source: str = ""
    remarks: tuple[str, ...] = field(default=(), repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.table.rule == WHOLE).any())

    @cached_property
    def facts(self) -> pd.DataFrame:
        """The traits, and what the files tell where the table has no such column, as text."""
        told = [name for name in self.details if name in self.headers and name not in self.traits]
        facts = self.traits.join(self.details[told].astype("string")).fillna("")
        return facts.loc[:, (facts != "").any()]

    def examination(self, row: int) -> Examination:
        origin = self.origins[row]
        assert isinstance(origin, Examination)
        return origin

    def images_of(self, rows: Iterable[int]) -> list[str]:
        """The hashes of these rows' slices or whole scans."""
        if self.is_whole:
            return [image for row in rows for image in self.examination(row).images]
        return self.table.image.array[list(rows)].tolist()

    def pixels(self, row: int) -> np.ndarray:
        """uint8 (H, W) or (H, W, 3): the slice, or the middle of a whole scan. Thread-safe, and
        fastest in row order."""
        return self.origins[row].pixels()

    def mask(self, row: int) -> np.ndarray | None:
        """bool (H, W), or None where no lesion is marked."""
        return self.origins[row].mask()

    def subset(self, rows: Sequence[int]) -> Cohort:
        """These rows, numbered from 0."""
        rows = list(rows)
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            details=self.details.iloc[rows].reset_index(drop=True),
            traits=self.traits.iloc[rows].reset_index(drop=True),
            origins=tuple(self.origins[row] for row in rows),
        )
