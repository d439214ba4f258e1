"""The kind of image that a model learned from, outside which it gives no class."""

from dataclasses import dataclass

import numpy as np

from tumorlab.reading.appearance import signs_of_no_scan
from tumorlab.reading.sequences import are_alike


@dataclass(frozen=True)
class Scope:
    """Empty fields are unknown, and restrict nothing.

    named_only: no file told the sequence, so it rests on what the user called it.
    usual_signs: the signs of no scan that were common in training.
    volume_rule: `all` or `middle:N`, if the run validated the mean of those slices by patient.
    slice_counts: the fewest and most slices of the volumes to which that rule was applied.
    """

    sequence: str = ""
    named_only: bool = False
    planes: tuple[str, ...] = ()
    usual_signs: tuple[str, ...] = ()
    volume_rule: str = ""
    slice_counts: tuple[int, ...] = ()

    def objection_to_scan(self, sequence: str, plane: str) -> str:
        # FLAIR is T2-weighted, and cohorts often file it as t2.
        may_be_meant = self.named_only and (self.sequence, sequence) == ("t2", "flair")
        if not (are_alike(self.sequence, sequence) or may_be_meant):
            return f"This is {sequence}, and the model learned from {self.sequence}."
        if self.planes and plane and plane not in self.planes:
            return (
                f"This is {plane}, and the model learned from {' and '.join(self.planes)} slices."
            )
        return ""

    def objection_to_picture(self, pixels: np.ndarray) -> str:
        if signs := [sign for sign in signs_of_no_scan(pixels) if sign not in self.usual_signs]:
            return f"This does not look like a scan: {', '.join(signs)}."
        return ""

    def objection_to_volume(self, slices: int) -> str:
        if not self.volume_rule:
            return (
                "The model was validated on chosen slices, not on whole scans, so it only ranks "
                "these slices. Look at the key slices; the probabilities are the mean of all."
            )
        fewest, most = self.slice_counts
        if not fewest / 2 <= slices <= most * 2:
            return (
                f"This has {slices} slices, and the model learned from {fewest} to {most} a scan."
            )
        return ""
