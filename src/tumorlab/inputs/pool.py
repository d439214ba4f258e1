"""Every case and oversampled variant as a model's input, made once and read from disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tumorlab.cohorts import Cohort
from tumorlab.common.errors import InputError
from tumorlab.common.files import code_digest, digest, read_json, replacing, write_csv, write_json
from tumorlab.inputs.crop import lesion_input, model_input
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.oversampling import list_variants
from tumorlab.inputs.stack import Layout, stack_of
from tumorlab.reading import pixel_hash, read_parallel
from tumorlab.settings.schema import PoolSettings

# A few tinted screenshots among grey slices are no reason to train on three channels.
_COLOUR_SHARE = 0.2
_MOST_SEQUENCES = 8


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
    """`table`: a row per variant of a case, with its source `image` and `filters`. Its `slices`
    lie in `images` from `slot` on, and in `masks` from `lesion_slot` on, which is -1 without one.

    `contents` and `mask_contents` hash each slot's pixels. With a `layout`, the cases are whole
    scans and the channels their sequences. `claim` keeps the files from being cleared away while
    the pool lives.
    """

    table: pd.DataFrame
    images: StoredImages
    masks: StoredImages
    contents: np.ndarray
    mask_contents: np.ndarray
    layout: Layout | None
    claim: object = None

    @cached_property
    def originals(self) -> pd.DataFrame:
        return self.table[self.table.variant == 0]

    @cached_property
    def trainable(self) -> pd.DataFrame:
        """What training draws on: the filtered variants, or the images if there are none."""
        variants = self.table[self.table.variant > 0]
        return variants if len(variants) else self.originals


class _Inputs(NamedTuple):
    """Of one row: the slices under each of its filters, and their masks if it has any."""

    images: dict[str, np.ndarray]
    masks: np.ndarray | None


def pool_key(cohort: Cohort, settings: PoolSettings) -> str:
    rows = cohort.table[["image", "label", "sequence", "lesion"]].to_numpy().tolist()
    code = code_digest("inputs/*.py", "reading/pixels.py", "reading/whole.py")
    return digest(rows, _placement(cohort), cohort.classes, settings.model_dump(mode="json"), code)


def _placement(cohort: Cohort) -> list[Any]:
    """Besides their voxels, the names and the geometry of whole scans decide their inputs."""
    if not cohort.is_whole:
        return []
    return [
        (name, each.scan.header.plane, np.asarray(each.scan.header.affines).tolist())
        for row in cohort.table.index
        for name, each in cohort.examination(row).scans.items()
    ]


def open_pool(folder: Path, cohort: Cohort, settings: PoolSettings) -> Pool:
    """The pool in `folder`, made anew unless it is whole and of this cohort and these settings."""
    layout = _layout(cohort) if cohort.is_whole else None
    if layout:
        settings = settings.model_copy(update={"per_class": "none"})
        channels = len(layout.sequences)
    elif settings.channels == "auto":
        channels = 3 if cohort.details.coloured.mean() > _COLOUR_SHARE else 1
    else:
        channels = settings.channels
    variants = list_variants(cohort.table, cohort.classes, settings)
    files = {
        "contents": StoredImages(folder / "images.uint8", settings.size, channels),
        "mask_contents": StoredImages(folder / "masks.uint8", settings.size, 1),
    }
    key = pool_key(cohort, settings)
    if not (stored := _stored(folder, key, files)):
        with replacing(folder) as draft:
            draft.mkdir()
            stored = _write(draft, variants, _inputs(cohort, variants, settings, channels, layout))
            shape = [len(stored["contents"]), settings.size, settings.size, channels]
            write_json(draft / "pool.json", {"key": key, "shape": shape} | stored)
    table = variants.assign(**stored["places"])
    hashes = np.array(stored["contents"]), np.array(stored["mask_contents"], str)
    return Pool(table, files["contents"], files["mask_contents"], *hashes, layout)


def _layout(cohort: Cohort) -> Layout:
    scans = [each for row in cohort.table.index for each in cohort.examination(row).scans.items()]
    sequences = sorted({name for name, _ in scans})
    if len(sequences) > _MOST_SEQUENCES:
        raise InputError(
            f"The scans are of {len(sequences)} sequences ({', '.join(sequences)}), and a model "
            f"reads up to {_MOST_SEQUENCES}. Choose some with --set sequences=A,B."
        )
    planes = pd.Series([each.scan.header.plane or "axial" for _, each in scans])
    return Layout(tuple(sequences), planes.mode()[0])


def _stored(folder: Path, key: str, files: dict[str, StoredImages]) -> dict[str, Any] | None:
    try:
        stored = read_json(folder / "pool.json")
        whole = stored["key"] == key and all(
            pixel_hash(images[np.array([slot])][0]) == content
            for name, images in files.items()
            for slot, content in enumerate(stored[name])
        )
    except OSError, EOFError, ValueError, KeyError:
        return None
    return stored if whole else None


def _inputs(
    cohort: Cohort,
    variants: pd.DataFrame,
    settings: PoolSettings,
    channels: int,
    layout: Layout | None,
) -> Iterator[_Inputs]:
    """Row by row."""
    preprocessing, filters = settings.preprocessing, variants.groupby("row").filters.unique()
    has_mask = (cohort.table.lesion != "").to_numpy() & settings.masks

    def of_slice(row: int) -> _Inputs:
        pixels, mask = cohort.pixels(row), cohort.mask(row) if has_mask[row] else None
        images = {
            each: model_input(apply_filters(pixels, each), preprocessing, channels)[None]
            for each in filters[row]
        }
        masks = None if mask is None else lesion_input(pixels, mask, preprocessing)[None]
        return _Inputs(images, masks)

    def of_scans(row: int) -> _Inputs:
        assert layout
        examination = cohort.examination(row)
        volumes = examination.volumes()
        stack = stack_of(volumes, layout, preprocessing)
        lesion = examination.lesion(volumes, stack.lead) if has_mask[row] else None
        masks = None if lesion is None else lesion.sampled(stack.lattice)[..., None]
        return _Inputs({"": stack.pixels}, masks)

    return read_parallel(of_scans if layout else of_slice, cohort.table.index)


def _write(folder: Path, variants: pd.DataFrame, inputs: Iterator[_Inputs]) -> dict[str, Any]:
    contents: list[str] = []
    mask_contents: list[str] = []
    places = {}
    with (folder / "images.uint8").open("wb") as file, (folder / "masks.uint8").open("wb") as masks:
        for row, own in enumerate(inputs):
            lesion_slot = -1
            if own.masks is not None:
                lesion_slot = len(mask_contents)
                masks.write(own.masks.data)
                mask_contents += map(pixel_hash, own.masks)
            for filters, slices in own.images.items():
                places[row, filters] = len(contents), len(slices), lesion_slot
                file.write(slices.data)
                contents += map(pixel_hash, slices)
    rows = [places[key] for key in zip(variants.row, variants.filters, strict=True)]
    table = pd.DataFrame(rows, variants.index, ["slot", "slices", "lesion_slot"])
    write_csv(folder / "pool.csv", variants.drop(columns="row").join(table))
    return {"contents": contents, "mask_contents": mask_contents, "places": table.to_dict("list")}
