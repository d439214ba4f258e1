"""The kind of image that a model learned from, outside which it gives no class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tumorlab.reading.sequences import are_alike

# Slices up to this far apart, in millimetres, can be cut again in any plane.
_THIN = 2.5


@dataclass(frozen=True)
class Scope:
    """Empty fields are unknown, and restrict nothing.

    named_only: no file told the sequence, so it rests on what the user called it.
    usual_signs: the signs of no scan that were common in training.
    volume_rule: `all` or `middle:N`, if the run validated the mean of those slices by patient.
    slice_counts: the fewest and most slices of the volumes to which that rule was applied, or
        that a model of whole scans read of one.
    parts: of such a model, the scope of each sequence.
    """

    sequence: str = ""
    named_only: bool = False
    planes: tuple[str, ...] = ()
    usual_signs: tuple[str, ...] = ()
    volume_rule: str = ""
    slice_counts: tuple[int, ...] = ()
    parts: tuple[Scope, ...] = ()

    def objection_to_scan(self, sequence: str, plane: str) -> str:
        # FLAIR is T2-weighted, and cohorts often file it as t2.
        may_be_meant = self.named_only and (self.sequence, sequence) == ("t2", "flair")
        if not (are_alike(self.sequence, sequence) or may_be_meant):
            return f"This is {sequence}, and the model learned from {self.sequence}."
        return self.objection_to_plane(plane)

    def objection_to_plane(self, plane: str, slice_spacing: float = math.inf) -> str:
        if self.planes and plane and plane not in self.planes and slice_spacing > _THIN:
            return (
                f"This is {plane}, and the model learned from {' and '.join(self.planes)} slices."
            )
        return ""

    def objection_to_signs(self, signs: Sequence[str]) -> str:
        if unusual := [sign for sign in signs if sign not in self.usual_signs]:
            return f"This does not look like a scan: {', '.join(unusual)}."
        return ""

    def objection_to_length(self, slices: int) -> str:
        """`slices` are those that a model of whole scans reads."""
        if slices < self.slice_counts[0] / 2:
            return "This covers less than half as much as any scan that the model learned from."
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
