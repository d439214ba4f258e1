"""How well outlines match the masks."""

from typing import Any

import numpy as np
import pandas as pd

from tumorlab.evaluation.estimate import TAIL
from tumorlab.evaluation.summary import proportion

_RESAMPLINGS = 2000


def dice(sizes: pd.DataFrame) -> pd.Series:
    """Of rows with `overlap`, `outlined` and `lesion_size`. Undefined without a lesion."""
    return (2 * sizes.overlap / (sizes.outlined + sizes.lesion_size)).where(sizes.lesion_size > 0)


def summarise_outlines(predictions: pd.DataFrame) -> dict[str, Any] | None:
    """A patient's Dice is that of all their outlined cases together. Without an ID, each group
    stands for one. Cases that may have a lesion, but have no mask, count for nothing."""
    if "lesion_size" not in predictions:
        return None
    lesions = predictions[predictions.lesion_size > 0]
    healthy = predictions[predictions.lesion_size == 0]
    patients = lesions.person.where(lesions.person != "", lesions.group)
    sums = lesions.groupby([lesions.group, patients])[["overlap", "outlined", "lesion_size"]].sum()
    by_patient = dice(sums)
    errors = lesions.outlined - lesions.lesion_size
    relative = (errors / lesions.lesion_size).abs()
    estimates = {
        "dice": _mean(by_patient.droplevel(1)),
        "dice_by_case": _mean(dice(lesions).set_axis(lesions.group)),
        "missed": proportion((lesions.overlap == 0).to_numpy(), lesions.group.to_numpy()),
        "false_outlines": proportion((healthy.outlined > 0).to_numpy(), healthy.group.to_numpy()),
        "volume_bias_ml": _mean((errors * lesions.voxel_ml).set_axis(lesions.group).dropna()),
    }
    return {
        **{name: value for name, (value, _) in estimates.items()},
        "intervals": {name: interval for name, (_, interval) in estimates.items()},
        "median_dice": float(by_patient.median()) if len(lesions) else None,
        "median_size_error": float(relative.median()) if len(lesions) else None,
        "patients": len(sums),
        "lesions": len(lesions),
        "healthy": len(healthy),
    }


def _mean(values: pd.Series) -> tuple[float | None, list[float] | None]:
    """With the 95% interval of a bootstrap over the groups, which are the index."""
    groups = values.groupby(level=0).agg(["sum", "size"]).to_numpy()
    if len(groups) < 2:
        return (float(values.mean()) if len(groups) else None), None
    drawn = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLINGS, len(groups)))
    totals, counts = groups[drawn].sum(axis=1).T
    return float(values.mean()), np.quantile(totals / counts, [TAIL, 1 - TAIL]).tolist()
