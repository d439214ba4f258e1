"""Names for images, patients and cohorts that identify nobody."""

import hashlib
from collections.abc import Iterable
from functools import cache
from itertools import repeat

import pandas as pd

from tumorlab.common import cores
from tumorlab.common.files import digest

_SKETCH_SIZE = 24


def persons(table: pd.DataFrame) -> pd.Series:
    """Per row, a hash of its patient's images. Empty where the patient is unknown."""
    hashes = table.groupby("patient").image.transform(lambda images: digest(sorted(images)))
    return hashes.where(table.patient != "", "")


def cohort_fingerprint(table: pd.DataFrame) -> str:
    columns = ["image", "label", "sequence", "group", "given_split"]
    return digest(sorted(table[columns].to_numpy().tolist()))


def cohort_sketch(table: pd.DataFrame) -> list[str]:
    """A few hashes, of which two cohorts that largely overlap are sure to share one."""
    return sorted({image[:12] for image in table.image})[:_SKETCH_SIZE]


def patient_tokens(patients: Iterable[str], salt: str) -> dict[str, str]:
    """A slow, salted hash of each ID, by which a model knows its patients without naming them."""
    known = sorted(set(patients) - {""})
    return dict(zip(known, cores.threads().map(_token, known, repeat(salt)), strict=True))


@cache
def _token(patient: str, salt: str) -> str:
    name = patient.casefold().encode()
    return hashlib.scrypt(name, salt=salt.encode(), n=2**12, r=8, p=1, dklen=8).hex()
