import numpy as np
import pytest

from tests.heads import audited, head
from tumorlab.cohorts.selection import shuffle_labels
from tumorlab.inputs.augmentation import Augmenter
from tumorlab.inputs.crop import head_window, input_window, model_input
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.pool import open_pool
from tumorlab.settings.loading import load_settings
from tumorlab.settings.schema import Preprocessing


@pytest.fixture
def small(tmp_path):
    images = {f"{('no', 'yes')[n % 2]}/p{n % 12}/{n}.png": head(n) for n in range(24)}
    return audited(tmp_path / "data", images, shortcuts=False).cohort


def test_the_crop_finds_the_head_and_passes_over_a_caption():
    pixels = np.pad(head(0, 200), ((10, 90), (80, 20)))
    pixels[285:292, 5:40] = 255
    assert head_window(pixels) == pytest.approx((105, 20, 255, 200), abs=4)
    assert head_window(np.zeros((50, 60), np.uint8)) == (0, 0, 60, 50)


def test_a_region_is_given_in_shares():
    preprocessing = Preprocessing(region=(0.25, 0, 0.75, 0.5), crop="none", size=96)
    assert input_window(np.zeros((100, 200), np.uint8), preprocessing) == (50, 0, 150, 50)


def test_a_view_depends_on_its_seed_alone():
    settings = load_settings("orbital").augmentation
    image, augment = head(0)[..., None], Augmenter(settings)
    first, other = augment(image, 1), augment(image, 2)
    assert np.array_equal(first, Augmenter(settings)(image, 1))
    assert not np.array_equal(first, other)
    assert (first.shape, first.dtype) == (image.shape, np.uint8)


def test_every_row_of_a_pool_is_its_filtered_source_even_after_damage(small, tmp_path):
    settings = load_settings("orbital", {"per_class": 30, "size": 96}).pool
    file = open_pool(tmp_path / "pool", small, settings).images.file
    file.write_bytes(file.read_bytes()[::-1])
    pool = open_pool(tmp_path / "pool", small, settings)
    for row, stored in zip(pool.table.itertuples(), pool.images[pool.table.slot], strict=True):
        source = apply_filters(small.pixels(row.row), row.filters)
        assert np.array_equal(stored, model_input(source, settings.preprocessing, 1))


def test_a_colour_cohort_keeps_its_colours(tmp_path):
    tinted = {
        f"{('no', 'yes')[n % 2]}/{n}.png": np.dstack([head(n), head(n) // 2, 255 - head(n)])
        for n in range(4)
    }
    cohort = audited(tmp_path / "data", tinted, shortcuts=False).cohort
    pool = open_pool(tmp_path / "pool", cohort, load_settings("brain").pool)
    assert np.ptp(pool.images[np.array([0])], axis=-1).mean() > 20


def test_shuffled_labels_move_between_whole_groups(small):
    shuffled = shuffle_labels(small, 0).table
    assert (shuffled.groupby("group").label.nunique() == 1).all()
    assert sorted(shuffled.label) == sorted(small.table.label)
    assert not shuffled.label.equals(small.table.label)
