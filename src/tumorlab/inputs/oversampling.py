"""Which filtered variants each image gets."""

import pandas as pd

from tumorlab.common.seeds import generator
from tumorlab.inputs.filters import CHAINED
from tumorlab.settings.schema import PoolSettings

# The orbital paper multiplied its larger class by about 7 and ended near 750 images a class.
_AUTO_FACTOR = 7
_AUTO_COUNT = 750


def images_per_class(class_sizes: list[int], settings: PoolSettings) -> int:
    """0 without oversampling. Never below the largest class, so that no image is left out."""
    if settings.per_class == "none":
        return 0
    if settings.per_class != "auto":
        return max(settings.per_class, *class_sizes)
    for known in settings.known_cohorts:
        if list(known.class_sizes) == class_sizes:
            return known.per_class
    return max(min(_AUTO_FACTOR * max(class_sizes), _AUTO_COUNT), *class_sizes)


def filters_of(image: str, variant: int, is_tumor: bool, settings: PoolSettings) -> tuple[str, ...]:
    """The filters of an image's `variant`, counted from 1."""
    if settings.filter_choice == "shared":
        names = sorted({*settings.normal_filters, *settings.tumor_filters})
        choices: list[tuple[str, ...]] = [(), *((name,) for name in names)]
        order = generator("filters", image, settings.data_seed).permutation(len(choices))
        return choices[order[(variant - 1) % len(choices)]]
    own = settings.tumor_filters if is_tumor else settings.normal_filters
    if variant == 1 or not own:
        return ()
    if variant - 2 < len(own):
        return (own[variant - 2],)
    chain = generator("chain", image, variant, settings.data_seed).choice(len(own), 2, len(own) < 2)
    return tuple(own[index] for index in chain)


def list_variants(
    cohort: pd.DataFrame, classes: tuple[str, ...], settings: PoolSettings
) -> pd.DataFrame:
    """A row per cohort `row` and `variant`, with its `filters`. Variant 0 is the image itself."""
    variants = [(row, 0, "") for row in cohort.index]
    for _, sequence in cohort.groupby("sequence"):
        sizes = [int((sequence.label == name).sum()) for name in classes]
        target = images_per_class(sizes, settings)
        for label, members in sequence.groupby("label"):
            each, extra = divmod(target, len(members))
            is_tumor = len(classes) == 2 and label == classes[1]
            for rank, (row, image) in enumerate(members.image.sort_values(kind="stable").items()):
                variants += [
                    (row, variant, CHAINED.join(filters_of(image, variant, is_tumor, settings)))
                    for variant in range(1, each + (rank < extra) + 1)
                ]
    table = pd.DataFrame(sorted(variants), columns=["row", "variant", "filters"])
    return table.join(cohort[["image", "label", "sequence"]], on="row")
