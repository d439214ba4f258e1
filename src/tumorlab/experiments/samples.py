"""Pictures of what preprocessing, oversampling and augmentation do to this cohort."""

from pathlib import Path

from tumorlab.experiments.design import Design
from tumorlab.inputs.augmentation import Augmenter
from tumorlab.inputs.crop import input_window
from tumorlab.reporting.pictures import with_window, write_sheet
from tumorlab.results.result import marked


def draw_samples(design: Design, sequence: str, folder: Path) -> None:
    prepared, pool = design.prepared, design.pool
    originals = pool.originals[pool.originals.sequence == sequence].sort_values("image")
    chosen = originals.groupby("label").head(1).head(4)
    if pool.layout:
        middles = pool.images[(chosen.slot + chosen.slices // 2).to_numpy()]
        tiles = [
            (middle[..., place], f"{label}\n{name}")
            for middle, label in zip(middles, chosen.label, strict=True)
            for place, name in enumerate(pool.layout.sequences)
        ]
        write_sheet(folder / "crop.png", marked("The model's input", prepared.marks), tiles)
        return
    inputs = pool.images[chosen.slot.to_numpy()]

    crops = []
    for row, seen in zip(chosen.itertuples(), inputs, strict=True):
        pixels = prepared.cohort.pixels(row.row)
        window = input_window(pixels, design.settings.pool.preprocessing)
        crops += [(with_window(pixels, window), row.label), (seen, "the model's input")]
    write_sheet(folder / "crop.png", marked("Crop", prepared.marks), crops)

    variants = pool.table[pool.table.row.isin(chosen.row) & (pool.table.variant > 0)]
    if len(variants := variants.groupby("row").head(6)):
        captions = variants.label + "\n" + variants.filters.replace("", "unfiltered")
        tiles = list(zip(pool.images[variants.slot.to_numpy()], captions, strict=True))
        write_sheet(folder / "filters.png", marked("Filters", prepared.marks), tiles, columns=6)

    augment = Augmenter(design.settings.augmentation)
    views = [(inputs[-1], "as it is"), *((augment(inputs[-1], seed), "") for seed in range(5))]
    write_sheet(
        folder / "augmentation.png", marked("Augmentation", prepared.marks), views, columns=6
    )
