"""Changes made to a cohort on purpose: a small part of it, or labels with nothing to learn."""

from dataclasses import replace

import numpy as np

from tumorlab.cohorts import Cohort
from tumorlab.common.seeds import generator

_SLICES_PER_GROUP = 2


def few_groups(cohort: Cohort, per_class: int) -> Cohort:
    """Two slices each of at most `per_class` groups per class, sequence and given split."""
    table = cohort.table.sort_values(["group", "image"])
    strata = ["sequence", "label", "given_split"]
    early = table.groupby(strata).group.rank(method="dense") <= per_class
    kept = table[early].groupby([*strata, "group"]).head(_SLICES_PER_GROUP)
    return cohort.subset(sorted(kept.index))


def shuffle_labels(cohort: Cohort, seed: int) -> Cohort:
    """Each group takes another's labels, so that a patient's slices still agree."""
    groups = list(cohort.table.sort_values("image").groupby("group").label)
    labels = cohort.table.label.copy()
    donors = generator("shuffled labels", seed).permutation(len(groups))
    for (_, own), donor in zip(groups, donors, strict=True):
        labels[own.index] = np.resize(groups[donor][1].to_numpy(), len(own))
    return replace(cohort, table=cohort.table.assign(label=labels))
