"""One experiment's settings, as typed and validated objects."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)


def as_list(value: Any) -> Any:
    if isinstance(value, str | int):
        return [part.strip() for part in str(value).split(",")]
    return value


BESIDE_THE_RUN = {"experiment", "quick", "tuning", "published", "own_params"}
# What a whole scan counts for in a batch.
_SLICES_A_SCAN = 8

Count = Annotated[int, Field(ge=1, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, lt=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Edge = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Box = Annotated[tuple[Edge, Edge, Edge, Edge], BeforeValidator(as_list)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class DataSettings(Section):
    source: str
    labels: str | None = None
    target: str | None = None
    segment: Names | None = None
    positive: str | None
    patient: str | None = None
    traits: Names | None = None
    covariates: Names | None = None
    hold_out: str | None = None
    cohort_name: Annotated[str, Field(min_length=1, max_length=60)] | None = None
    sequences: Names | None
    slices: str | None
    max_groups: Annotated[int, Field(ge=3)] | None
    control: Literal["none", "shuffled-labels"]


class Preprocessing(Section):
    """How a slice becomes a model's input. `region` is left, top, right, bottom as shares."""

    region: Box | None
    crop: Literal["none", "canny"]
    size: Annotated[int, Field(ge=96, le=1024)]

    @field_validator("region")
    @classmethod
    def _region_has_area(cls, box: Box | None) -> Box | None:
        if box and (box[0] >= box[2] or box[1] >= box[3]):
            raise ValueError("must be left, top, right, bottom, with left < right and top < bottom")
        return box


class KnownCohort(Section):
    class_sizes: tuple[Count, ...]
    per_class: Count


class PoolSettings(Preprocessing):
    channels: Literal["auto", 1, 3]
    masks: bool
    data_seed: Seed
    per_class: Literal["none", "auto"] | Annotated[Count, Field(le=100_000)]
    known_cohorts: tuple[KnownCohort, ...]
    filter_choice: Literal["shared", "by-class"]
    normal_filters: Names
    tumor_filters: Names

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(region=self.region, crop=self.crop, size=self.size)


class SplitSettings(Section):
    by: Literal["group", "image"]
    folds: Annotated[Count, Field(le=100)]
    repeats: Annotated[Count, Field(le=100)]
    copies_in: Literal["training", "all"]
    proportions: Annotated[tuple[Positive, Positive, Positive], BeforeValidator(as_list)]

    @model_validator(mode="after")
    def _repeats_cover_the_same_images(self) -> Self:
        if self.repeats > 1 and self.folds == 1:
            raise ValueError("repeats above 1 need at least 2 folds")
        return self


class AugmentationSettings(Section):
    flip: bool
    rotate_degrees: Annotated[float, Field(ge=0, le=180)]
    shift: Share
    shear_degrees: Annotated[float, Field(ge=0, le=45)]
    zoom: Share
    brightness: Share
    views: Literal["auto"] | Count | None


class TrainingSettings(Section):
    models: Annotated[Names, Field(min_length=1)]
    seed: Seed
    epochs: Annotated[Count, Field(le=10_000)]
    batch_size: Annotated[Count, Field(le=4096)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    adam_epsilon: Annotated[float, Field(gt=0, le=1)]
    dropout: Share
    trainable_blocks: Annotated[int, Field(ge=0, le=4)]
    patience: Count | None
    keep: Literal["best", "last"]
    weighting: Literal["balanced", "none"]
    precision: Literal["auto", "float32", "bfloat16"]

    def cases_a_batch(self, *, whole_scans: bool) -> int:
        return max(1, self.batch_size // _SLICES_A_SCAN) if whole_scans else self.batch_size

    @field_validator("models")
    @classmethod
    def _named_once(cls, models: Names) -> Names:
        return tuple(dict.fromkeys(name if ":" in name else name.lower() for name in models))


class EvaluationSettings(Section):
    calibrate: bool
    sensitivity: Probability | None
    prevalence: Probability | None


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs low <= high, and low above 0 if log is true")
        return self


class TuningSettings(Section):
    trials: Annotated[Count, Field(le=10_000)]
    space: Annotated[
        dict[str, Range | Annotated[list[bool | int | float | str | None], Field(min_length=1)]],
        Field(min_length=1),
    ]
    inner_folds: Literal["auto"] | Annotated[Count, Field(le=10)]
    prune: bool


class Published(Section):
    citation: str
    data: str
    results: dict[str, dict[str, float]]
    settings: dict[str, Any]


class Settings(Section):
    experiment: str
    quick: bool
    protocol: Literal["strict", "paper"]
    data: DataSettings
    pool: PoolSettings
    split: SplitSettings
    augmentation: AugmentationSettings
    training: TrainingSettings
    evaluation: EvaluationSettings
    tuning: TuningSettings
    published: Published | None
    own_params: dict[str, Any] = Field(repr=False)  # the workspace's params.yaml

    @property
    def leaky(self) -> bool:
        """Whether test images can share a scan, a patient or a telltale filter with training."""
        copies_tested = self.pool.per_class != "none" and self.split.copies_in == "all"
        return self.split.by == "image" or (copies_tested and self.pool.filter_choice != "shared")

    def flat(self) -> dict[str, Any]:
        """Every setting of a single run, under its dotted key, such as `training.epochs`."""
        sections = self.model_dump(mode="json", exclude=BESIDE_THE_RUN)
        protocol = sections.pop("protocol")
        return {"protocol": protocol} | {
            f"{name}.{key}": value
            for name, section in sections.items()
            for key, value in section.items()
        }
