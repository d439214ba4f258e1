"""Every image and oversampled variant as a model's input, made once and read from disk."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tumorlab.cohorts import Cohort
from tumorlab.common.files import code_digest, digest, read_json, replacing, write_csv, write_json
from tumorlab.inputs.crop import lesion_input, model_input
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.oversampling import list_variants
from tumorlab.reading import pixel_hash, read_parallel
from tumorlab.settings.schema import PoolSettings

# A few tinted screenshots among grey slices are no reason to train on three channels.
_COLOUR_SHARE = 0.2


@dataclass(frozen=True)
class StoredImages:
    """uint8 (n, size, size, channels) in a file, of which only the rows asked for are in memory."""

    file: Path
    size: int
    channels: int

    def __getitem__(self, slots: np.ndarray) -> np.ndarray:
        images = np.empty((len(slots), self.size, self.size, self.channels), np.uint8)
        with self.file.open("rb") as file:
            for image, slot in zip(images, slots, strict=True):
                file.seek(int(slot) * image.size)
                if file.readinto(image.data) != image.size:
                    raise EOFError(f"{self.file} is cut short")
        return images


@dataclass(frozen=True)
class Pool:
    """`table`: a row per variant, with its source `image`, `filters`, `slot` in `images`, and the
    hash of the stored pixels as `content`. Masks are stored there too, at `lesion_slot` and with
    the hash `lesion_content`: -1 and "" for an image without one. `claim` keeps the file from
    being cleared away while the pool lives."""

    table: pd.DataFrame
    images: StoredImages
    claim: object = None

    @cached_property
    def originals(self) -> pd.DataFrame:
        return self.table[self.table.variant == 0]

    @cached_property
    def trainable(self) -> pd.DataFrame:
        """What training draws on: the filtered variants, or the images if there are none."""
        variants = self.table[self.table.variant > 0]
        return variants if len(variants) else self.originals


def pool_key(cohort: Cohort, settings: PoolSettings) -> str:
    rows = cohort.table[["image", "label", "sequence", "lesion"]].to_numpy().tolist()
    code = code_digest("inputs/*.py", "reading/pixels.py")
    return digest(rows, cohort.classes, settings.model_dump(mode="json"), code)


def open_pool(folder: Path, cohort: Cohort, settings: PoolSettings) -> Pool:
    """The pool in `folder`, made anew unless it is whole and of this cohort and these settings."""
    variants = list_variants(cohort.table, cohort.classes, settings)
    variants["slot"] = variants.groupby(["image", "filters"], sort=False).ngroup()
    variants["lesion_slot"] = _lesion_slots(variants, cohort) if settings.masks else -1
    needed = 3 if cohort.details.coloured.mean() > _COLOUR_SHARE else 1
    channels = needed if settings.channels == "auto" else settings.channels
    images = StoredImages(folder / "images.uint8", settings.size, channels)
    key = pool_key(cohort, settings)
    contents = _stored_contents(images, key) or _write(folder, cohort, variants, settings, images)
    hashes = np.array([*contents, ""])
    return Pool(
        variants.assign(content=hashes[variants.slot], lesion_content=hashes[variants.lesion_slot]),
        images,
    )


def _lesion_slots(variants: pd.DataFrame, cohort: Cohort) -> pd.Series:
    """After the images' slots, one for each mask of an image, whatever its filters."""
    masked = variants[["row", "image"]].join(cohort.table.lesion, on="row").query("lesion != ''")
    slots = masked.groupby(["image", "lesion"], sort=False).ngroup() + variants.slot.max() + 1
    return slots.reindex(variants.index, fill_value=-1)


def _stored_contents(images: StoredImages, key: str) -> list[str] | None:
    try:
        stored = read_json(images.file.with_name("pool.json"))
        whole = stored["key"] == key and all(
            pixel_hash(images[np.array([slot])][0]) == content
            for slot, content in enumerate(stored["contents"])
        )
    except (OSError, EOFError, ValueError, KeyError):
        return None
    return stored["contents"] if whole else None


def _write(
    folder: Path,
    cohort: Cohort,
    variants: pd.DataFrame,
    settings: PoolSettings,
    images: StoredImages,
) -> list[str]:
    # Slots are numbered in this order: by the first row of each image, then by filters.
    distinct = variants.drop_duplicates("slot")
    wanted = list(distinct.groupby("row", sort=False).filters.agg(list).items())

    def inputs_of(item: tuple[int, list[str]]) -> list[np.ndarray]:
        pixels = cohort.pixels(item[0])
        filtered = (apply_filters(pixels, filters) for filters in item[1])
        return [model_input(each, settings.preprocessing, images.channels) for each in filtered]

    def lesion_of(row: int) -> list[np.ndarray]:
        mask = cohort.mask(row)
        assert mask is not None
        lesion = lesion_input(cohort.pixels(row), mask, settings.preprocessing)
        return [lesion.repeat(images.channels, axis=-1)]

    masked = variants[variants.lesion_slot >= 0].drop_duplicates("lesion_slot").row.tolist()
    contents: list[str] = []
    with replacing(folder) as draft:
        draft.mkdir()
        with (draft / images.file.name).open("wb") as file:
            for inputs in chain(read_parallel(inputs_of, wanted), read_parallel(lesion_of, masked)):
                file.writelines(image.data for image in inputs)
                contents += map(pixel_hash, inputs)
        write_csv(draft / "pool.csv", variants.drop(columns="row"))
        shape = [len(contents), images.size, images.size, images.channels]
        description = {"key": pool_key(cohort, settings), "shape": shape, "contents": contents}
        write_json(draft / "pool.json", description)
    return contents
