from dataclasses import dataclass
from typing import Any

from tumorlab.models.own import OwnModel


@dataclass(frozen=True)
class Blueprint:
    """All that decides a network's shape and arithmetic. `masks` is whether it may have parts that
    only masks teach."""

    model: str
    classes: int
    size: int
    channels: int
    trainable_blocks: int
    precision: str
    own: OwnModel | None = None
    masks: bool = True

    def described(self) -> dict[str, Any]:
        """For JSON and for keys. A user's model is there by its digest."""
        plain = {name: value for name, value in vars(self).items() if name != "own"}
        return plain | {"own": self.own.digest} if self.own else plain
