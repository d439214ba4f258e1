import numpy as np
import pytest
from PIL import Image

from tests.exports import dicom, head, save, write_series
from tests.scans import one_scan
from tumorlab.common.errors import InputError
from tumorlab.reporting.montage import write_preview

VOLUME = head(np.random.default_rng(0), 5, 256)


def test_a_lone_slice_is_shown_as_it_was_read(tmp_path):
    path, out = save(dicom(VOLUME[0]), tmp_path / "slice"), tmp_path / "new/preview.png"
    assert write_preview(path, out) == 1
    np.testing.assert_array_equal(Image.open(out), one_scan(path).read()[0].pixels)


def test_a_series_becomes_tiles_in_order_each_under_its_own_number(tmp_path):
    write_series(tmp_path / "series", VOLUME)
    assert write_preview(tmp_path / "series", tmp_path / "preview.png") == 5
    red = np.asarray(Image.open(tmp_path / "preview.png"))[..., 0]
    cells = red.reshape(2, 276, 3, 256).swapaxes(1, 2).reshape(6, 276, 256)
    slices = one_scan(tmp_path / "series").read()
    np.testing.assert_array_equal(cells[:5, 20:], [piece.pixels for piece in slices])
    assert len({cell[:20].tobytes() for cell in cells}) == 6


@pytest.mark.parametrize(
    ("path", "out", "message"),
    [
        ("a.png", "a.png", "the image itself"),
        ("a.png", "preview.pdf", "ends in .png"),
        ("a.png", "b.png/preview.png", "write the preview elsewhere"),
        (".", "preview.png", "holds 2 images or series"),
        ("c.png", "preview.png", "no such file"),
    ],
)
def test_refusals(tmp_path, path, out, message):
    for name in ("a.png", "b.png"):
        Image.fromarray(VOLUME[0]).save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        write_preview(tmp_path / path, tmp_path / out)
