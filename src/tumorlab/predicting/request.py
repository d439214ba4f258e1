"""What `predict` was asked for, and the files that it writes for each case."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tumorlab.common.errors import InputError
from tumorlab.common.progress import Notifier
from tumorlab.predicting.covariates import Known
from tumorlab.predicting.outline_files import measures, write_outline
from tumorlab.reading import Scan
from tumorlab.reading.archives import Unpacked
from tumorlab.reporting.case_page import Shown, write_case_page
from tumorlab.reporting.pictures import with_heat

_LONGEST_NAME = 100


@dataclass
class Request:
    """Files are written into `folder`, and named by their path from there. `problems` gathers the
    inputs that cannot be read."""

    inputs: Collection[Path]
    folder: Path
    explain: bool
    outline: bool
    sequence: str | None
    notify: Notifier
    unpacked: Unpacked
    problems: list[str]
    known: Known
    _written: Counter[str] = field(default_factory=Counter)

    def save_outline(self, scan: Scan, slices: Sequence[np.ndarray], case: str) -> dict[str, Any]:
        stem = self._place("outlines", case)
        path = write_outline(scan, slices, stem)
        written = {"outline": self._named(path)} | measures(scan, slices)
        if scan.header.tags and scan.header.affines is not None:
            from tumorlab.predicting.dicom_seg import write_seg

            try:
                write_seg(scan, slices, seg := stem.with_name(f"{stem.name}-seg.dcm"))
                written["seg"] = self._named(seg)
            except InputError as error:
                self.notify.warn(f"{self.unpacked.as_given(case)} has only the NIfTI: {error}.")
        return written

    def save_page(
        self, row: Mapping[str, Any], shown: Sequence[Shown], caveats: Sequence[str]
    ) -> str:
        stem = self._place("explanations", row["case"])
        path = stem.with_name(f"{stem.name}.html")
        write_case_page(path, {**row, "case": self.unpacked.as_given(row["case"])}, shown, caveats)
        return self._named(path)

    def save_picture(self, title: str, pixels: np.ndarray, heat: np.ndarray) -> str:
        stem = self._place("explanations", title)
        path = stem.with_name(f"{stem.name}.png")
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(with_heat(pixels, heat)).save(path, compress_level=2)
        return self._named(path)

    def _place(self, kind: str, name: str) -> Path:
        """Numbered, since two cases may end in the same name."""
        self._written[kind] += 1
        plain = re.sub(r"[^\w.-]+", "-", Path(name).name.removesuffix(".gz").removesuffix(".nii"))[
            :_LONGEST_NAME
        ]
        return self.folder / kind / f"{self._written[kind]:05}-{plain}"

    def _named(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()
