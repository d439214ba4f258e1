from collections.abc import Mapping
from math import hypot
from typing import Any


def unpaired_difference(
    first: Mapping[str, Any], second: Mapping[str, Any], metric: str
) -> tuple[float | None, list[float] | None]:
    """First minus second for summaries of different test images, by Newcombe's square-and-add."""
    ours, theirs = first[metric], second[metric]
    if ours is None or theirs is None:
        return None, None
    difference = ours - theirs
    if not (first["intervals"][metric] and second["intervals"][metric]):
        return difference, None
    our_low, our_high = first["intervals"][metric]
    their_low, their_high = second["intervals"][metric]
    below = hypot(ours - our_low, their_high - theirs)
    above = hypot(our_high - ours, theirs - their_low)
    return difference, [difference - below, difference + above]
