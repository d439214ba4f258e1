import itertools

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from tumorlab.cohorts import load_cohort
from tumorlab.common.errors import InputError
from tumorlab.settings.schema import DataSettings


class Folder:
    """A user's folder under construction. Every image in it is different."""

    def __init__(self, root):
        self.root = root
        self._seeds = itertools.count()
        root.mkdir()

    def path(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def noise(self, *shape):
        return np.random.default_rng(next(self._seeds)).integers(0, 256, shape, dtype=np.uint8)

    def images(self, *names):
        for name in names:
            Image.fromarray(self.noise(16, 16)).save(self.path(name), "PNG")

    def volume(self, name, marked=None, count=12):
        values = self.noise(16, 16, count)
        if marked is not None:
            values[:] = 0
            values[4:8, 4:8, [number - 1 for number in marked]] = 1
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), self.path(name))

    def series(self, folder, patient, count=1):
        series = uid.generate_uid()
        for number in range(count):
            data = Dataset()
            data.file_meta = FileMetaDataset()
            data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            data.SOPClassUID, data.SeriesInstanceUID = uid.MRImageStorage, series
            data.PatientID, data.InstanceNumber = patient, number + 1
            data.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
            data.ImagePositionPatient = [0, 0, number]
            data.set_pixel_data(self.noise(16, 16), "MONOCHROME2", 8)
            data.save_as(self.path(f"{folder}/IM{number + 1}"), enforce_file_format=True)

    def table(self, *lines):
        self.path("labels.csv").write_text("\n".join(lines))

    def settings(self, **changes):
        defaults = dict.fromkeys(["positive", "sequences", "slices", "max_groups"])
        return DataSettings(source="", control="none", **defaults | changes)

    def load(self, classes=None, **changes):
        cohort, self.measured = load_cohort(self.root, self.settings(**changes), np.sum, classes)
        return cohort

    def rows(self, *columns, **changes):
        return self.load(**changes).table[list(columns)].to_numpy().tolist()

    def refusal(self, **changes):
        with pytest.raises(InputError) as caught:
            self.load(**changes)
        return str(caught.value)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "cohort")
