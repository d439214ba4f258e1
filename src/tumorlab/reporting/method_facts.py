"""What a run's settings alone do not tell of its methods."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from tumorlab.evaluation.scored import has_mixed_patients
from tumorlab.inputs.stack import Layout


@dataclass(frozen=True)
class PatientFacts:
    """`mixed`: some patient has slices of two classes."""

    count: int
    unknown_images: int
    mixed: bool

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        known = rows[rows.person != ""]
        mixed = has_mixed_patients(known.label.to_numpy(), known.person.to_numpy())
        return cls(known.person.nunique(), len(rows) - len(known), mixed)


@dataclass(frozen=True)
class CohortFacts:
    """`sequences` count the cases that have each. `rules` chose the slices of volumes; an empty one
    stands for masks or ranges."""

    cases: int
    by_class: dict[str, int]
    groups: int
    patients: PatientFacts
    synthetic: bool
    whole_scans: bool
    sequences: dict[str, int]
    formats: list[str]
    rules: list[str]
    has_lone_slices: bool
    knows_lesion: bool
    masks: int

    @property
    def unit(self) -> str:
        return "case" if self.whole_scans else "slice"


@dataclass(frozen=True)
class MethodFacts:
    """`unchosen` and `calibrated` count folds. `covariates` are headers."""

    cohort: CohortFacts
    held_out: CohortFacts | None
    covariates: list[str]
    weighs_classes_alike: bool
    given_test: bool
    per_class: int
    folds: int
    unchosen: int
    calibrated: int
    thresholded: bool
    precision: str
    views: int | None
    outlines: bool
    components: int
    layout: Layout | None
