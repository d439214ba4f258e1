"""The imported cohort on disk: pixels and their geometry with no tags, and one table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from PIL import Image

from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.ownership import publishing, purposes
from tumorlab.reading import Scan, read_parallel
from tumorlab.reading.frames import Unreadable, check_size
from tumorlab.reading.geometry import OTHER_HANDED, spacing_of
from tumorlab.reading.masks import Mask, lay_mask
from tumorlab.reading.nifti import IMPORTED

_TABLE = "labels.csv"
_FROM_TAGS = ("age", "sex", "manufacturer", "scanner", "field_strength")
_EVEN_MM = 0.01
_LEVELS = 2**16


@dataclass(frozen=True)
class Output:
    """A series and its row of `labels.csv`. `stem` is its file's path without an ending."""

    scan: Scan
    mask: Mask | None
    stem: str
    row: dict[str, str]


def write_cohort(outputs: Sequence[Output], out: Path) -> tuple[dict[str, str], set[str]]:
    """Whole or not at all: every damaged file is named, and an earlier cohort stays as it was.

    Returns the path of each stem, and the segments that were taken as the lesion by their names.
    """
    outputs = sorted(outputs, key=lambda output: output.stem)
    with publishing(out, purposes.COHORT) as draft:
        results = list(read_parallel(partial(_attempt, draft), outputs))
        if problems := [result for result in results if isinstance(result, str)]:
            raise InputError(
                "These files cannot be used. Replace them, or set their series' include to no:"
                + listing(problems)
            )
        table = pd.DataFrame(results).fillna("")
        guessed = set(table.pop("guessed")) - {""}
        write_csv(draft / _TABLE, table if table["mask"].any() else table.drop(columns="mask"))
    return dict(zip((output.stem for output in outputs), table["path"], strict=True)), guessed


def _attempt(folder: Path, output: Output) -> dict[str, str] | str:
    try:
        return _write_series(folder, output)
    except (InputError, Unreadable) as error:
        is_named = any(str(error).startswith(str(file)) for file in output.scan.files)
        return str(error) if is_named else f"{output.scan.title}: {error}"


def _write_series(folder: Path, output: Output) -> dict[str, str]:
    """As NIfTI with the scanner's own values, or as TIFF where there is no geometry to keep."""
    scan, frames = output.scan, list(output.scan.frames())
    affines = scan.header.affines if frames[0].values.ndim == 2 else None
    laid = lay_mask(output.mask, scan, square=affines is None) if output.mask else None
    ending = ".tif" if affines is None else ".nii.gz"
    path, mask_path = output.stem + ending, f"{output.stem}-mask{ending}"
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    if affines is None:
        slices = scan.read()
        _write_tiff(folder / path, [piece.pixels for piece in slices])
        # Cheng's files carry their own.
        masks = laid.slices if laid else [p.mask for p in slices if p.mask is not None]
        if masks:
            _write_tiff(folder / mask_path, [mask.astype(np.uint8) * 255 for mask in masks])
    else:
        _write_nifti(folder / path, np.array([frame.values for frame in frames]), affines)
        if masks := laid.slices if laid else []:
            _write_nifti(folder / mask_path, np.array(masks, np.uint8), affines)
    details = frames[0].details | {"year": scan.header.tags.get("StudyDate", "")[:4]}
    tagged = {
        name: _as_text(details[name])
        for name in (*_FROM_TAGS, "year")
        if details.get(name, "") != ""
    }
    row = {"path": path} | output.row | {"mask": mask_path if masks else ""}
    row |= {name: text for name, text in tagged.items() if name not in row}
    return row | {"guessed": laid.guessed if laid else ""}


def _write_tiff(path: Path, slices: Sequence[np.ndarray]) -> None:
    first, *rest = map(Image.fromarray, slices)
    first.save(path, "TIFF", save_all=True, append_images=rest, compression="tiff_adobe_deflate")


def _write_nifti(path: Path, values: np.ndarray, affines: np.ndarray) -> None:
    """Missing slices are left blank, so that any viewer shows the others in their places."""
    affine, origins = affines[0].copy(), affines[:, :3, 3]
    places = _places(affines)
    if places[-1]:
        affine[:3, 2] = (origins[-1] - origins[0]) / places[-1]
    check_size(values.shape[2], values.shape[1], places[-1] + 1)
    stored, slope, intercept = _compact(values)
    volume = np.zeros((places[-1] + 1, *stored.shape[1:]), stored.dtype)
    volume[places] = stored
    image = nibabel.Nifti1Image(volume.T, OTHER_HANDED @ affine)
    image.set_qform(image.affine, "scanner")
    image.set_sform(OTHER_HANDED @ affine, "scanner")
    header = image.header
    header.set_slope_inter(slope, intercept)
    header.set_xyzt_units("mm")
    header.set_dim_info(slice=2)
    header["descrip"] = IMPORTED
    off_grid = np.abs(origins - origins[0] - np.outer(places, affine[:3, 2])).max() > _EVEN_MM
    if off_grid or len(volume) > len(values):
        comment = json.dumps({"slices": places, "origins": origins.tolist()}).encode()
        header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", comment))
    nibabel.save(image, path)


def _places(affines: np.ndarray) -> list[int]:
    steps = np.linalg.norm(np.diff(affines[:, :3, 3], axis=0), axis=1) / spacing_of(affines[0])[2]
    return [0, *np.cumsum(np.maximum(np.rint(steps), 1), dtype=int).tolist()]


def _compact(values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The whole numbers that the scanner stored, with their slope and intercept, if they fit."""
    if values.dtype in (np.uint8, np.int16, np.uint16):
        return values, 1, 0
    least, steps = float(values.min()), np.diff(np.unique(values[len(values) // 2]))
    for slope in (1.0, *np.sort(steps)[:1].tolist()):
        levels = (values - least) / slope
        if levels.max() < _LEVELS and np.abs(levels - np.rint(levels)).max() < 1e-6:
            return np.rint(levels).astype(np.uint16), slope, least
    return values.astype(np.float32), 1, 0


def _as_text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"
