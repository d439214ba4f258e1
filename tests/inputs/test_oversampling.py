import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from tests.heads import head
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.oversampling import filters_of, list_variants
from tumorlab.settings.loading import load_settings

CLASSES = ("normal", "tumor")


def pool(protocol):
    return load_settings("orbital", {"protocol": protocol}).pool


def copies_of(normal, tumor, protocol):
    labels = ["normal"] * normal + ["tumor"] * tumor
    cohort = pd.DataFrame({"label": labels, "image": map(str, range(len(labels))), "sequence": ""})
    return list_variants(cohort, CLASSES, pool(protocol)).query("variant > 0")


@pytest.mark.parametrize("protocol", ["strict", "paper"])
@pytest.mark.parametrize(
    ("normal", "tumor", "count"), [(20, 113, 702), (24, 85, 780), (5, 9, 63), (40, 900, 900)]
)
def test_counts_are_the_papers_and_spread_evenly(protocol, normal, tumor, count):
    copies = copies_of(normal, tumor, protocol)
    assert copies.label.value_counts().tolist() == [count, count]
    per_image = copies.groupby(["label", "image"]).size()
    assert len(per_image) == normal + tumor
    assert per_image.groupby("label").agg(np.ptp).max() <= 1


def test_filters_tell_the_class_under_paper_and_nothing_under_strict():
    def told_apart(protocol):
        copies = copies_of(20, 113, protocol)
        return pd.crosstab(copies.filters, copies.label).max(axis=1).sum() / len(copies)

    assert told_apart("paper") > 0.75
    assert told_apart("strict") < 0.56


def test_paper_takes_the_original_then_single_filters_then_chains():
    chains = [filters_of("image", variant, True, pool("paper")) for variant in range(1, 10)]
    assert [len(chain) for chain in chains] == [0, 1, 1, 1, 1, 1, 1, 2, 2]
    assert len(pool("paper").normal_filters) == 22


@pytest.mark.parametrize(("radius", "window"), [(0.5, 3), (1, 3), (2, 5), (3, 7)])
def test_the_median_is_pillows(radius, window):
    expected = Image.fromarray(head(0)).filter(ImageFilter.MedianFilter(window))
    assert np.array_equal(apply_filters(head(0), f"median {radius}"), expected)
