from dataclasses import dataclass


@dataclass(frozen=True)
class Blueprint:
    """All that decides a network's shape and arithmetic."""

    model: str
    classes: int
    size: int
    channels: int
    trainable_blocks: int
    precision: str
