from dataclasses import dataclass
from typing import Any

from tumorlab.models.own import OwnModel


@dataclass(frozen=True)
class Blueprint:
    """All that decides a network's shape and arithmetic.

    masks: whether it has parts that only masks teach.
    whole_scans: whether a case has many slices, and each channel is a sequence.
    components: how many it keeps of each patch's features; 0 is all, as they are.
    """

    model: str
    classes: int
    size: int
    channels: int
    trainable_blocks: int
    precision: str
    own: OwnModel | None = None
    masks: bool = True
    whole_scans: bool = False
    components: int = 0

    @property
    def sequences(self) -> int:
        return self.channels if self.whole_scans else 1

    @property
    def condensed_width(self) -> int:
        return self.sequences * self.components

    @property
    def outlines(self) -> bool:
        return self.masks and self.components > 0

    def described(self) -> dict[str, Any]:
        """For JSON and for keys. A user's model is there by its digest."""
        plain = {name: value for name, value in vars(self).items() if name != "own"}
        if not self.components:
            del plain["whole_scans"], plain["components"]  # stored studies are named by the rest
        return plain | {"own": self.own.digest} if self.own else plain
