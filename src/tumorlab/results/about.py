"""How a result came to be. These facts name no image or patient, and are stored with it."""

from typing import Any

from pydantic import BaseModel, ConfigDict

# Class names are in lower case, so none is spelled so.
ALL = "All"
CLINICAL = "clinical"


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())


class RunFacts(Facts):
    """What all results of one command share.

    sketch: a few image hashes, by which runs on much the same cohort are found.
    marks: words that must stand beside every figure.
    departures: for each setting that differs from the paper's, (the paper's, this run's).
    split_key: equal where two runs tested the same images in the same folds.
    target: the user's header of the labels.
    """

    experiment: str
    source: str
    fingerprint: str
    sketch: list[str]
    cohort_images: int
    has_patients: bool
    classes: list[str]
    marks: list[str]
    notes: list[str]
    audit: list[str]
    settings: dict[str, Any]
    departures: dict[str, tuple[Any, Any]]
    split_key: str
    whole_scans: bool = False
    cohort_name: str = ""
    target: str = ""
    has_sites: bool = False

    @property
    def cohort(self) -> str:
        return self.cohort_name or self.source

    @property
    def unit(self) -> str:
        """What gets one answer."""
        return "case" if self.whole_scans else "image"


class PublishedResult(Facts):
    """Further fields are the paper's other metrics."""

    model_config = ConfigDict(extra="allow")

    citation: str
    data: str
    accuracy: float | None = None

    def metric(self, name: str) -> float | None:
        return getattr(self, name, None)


class Characteristic(Facts):
    """A row of Table 1. Both mappings go by class, with everyone under `ALL`. For a number,
    `patients` are those who have a value, and `quartiles` its first, second and third."""

    trait: str
    level: str
    patients: dict[str, int]
    quartiles: dict[str, list[float]] = {}


class OddsRatio(Facts):
    """The geometric mean over the folds, and their range."""

    term: str
    outcome: str
    mean: float
    lowest: float
    highest: float


class About(RunFacts):
    """One model on one sequence.

    configuration: equal for runs of the same data, split, model and settings.
    method_key: equal for the same model and settings on any sequence.
    configurations: how many the store had scored on this cohort; None if it did not answer.
    held_out: the rule of `--hold-out`, if this is the result on those patients.
    covariates: the headers of those that the model answers from.
    image_weights: of the network beside them, by fold.
    """

    name: str
    model: str
    sequence: str
    precision: str
    configuration: str
    method_key: str
    published: PublishedResult | None
    flow: list[tuple[str, str]]
    methods: str
    command: str
    characteristics: list[Characteristic] = []
    configurations: int | None = None
    held_out: str = ""
    covariates: list[str] = []
    odds_ratios: list[OddsRatio] = []
    image_weights: list[float] = []

    @property
    def is_external(self) -> bool:
        return bool(self.held_out) or self.experiment == "evaluate"
