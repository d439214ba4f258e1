from collections import defaultdict

import pytest

from tumorlab.reading.sequences import guess_sequence, has_contrast


@pytest.mark.parametrize(
    ("description", "sequence", "contrast"),
    [
        ("t1_tse_cor_fs_KM", "t1-fs", True),
        ("Ax T1 FSE +C", "t1", True),
        ("sT1W_3D_TFE pre gad", "t1", False),
        ("AX T1 non-contrast", "t1", False),
        ("Sag T1 FLAIR", "t1", False),
        ("Ax T2 FLAIR", "flair", False),
        ("T2W_TSE posterior fossa", "t2", False),
        ("T1 postcontrast", "t1", True),
        ("T2* GRE", "swi", False),
        ("ep2d_diff_3scan_ADC", "adc", False),
        ("Sag3D MPRAGE", "t1", False),
        ("test1", "", False),
    ],
)
def test_descriptions(description, sequence, contrast):
    tags = defaultdict(str, SeriesDescription=description)
    assert (guess_sequence(tags), has_contrast(tags)) == (sequence, contrast)


@pytest.mark.parametrize(
    ("repetition", "echo", "inversion", "sequence"),
    [("500", "12", "", "t1"), ("4000", "99", "0", "t2"), ("9000", "120", "2500", "flair")],
)
def test_timing_names_a_spin_echo_without_a_description(repetition, echo, inversion, sequence):
    times = {"RepetitionTime": repetition, "EchoTime": echo, "InversionTime": inversion}
    assert guess_sequence(defaultdict(str, times, ScanningSequence="SE")) == sequence
    assert guess_sequence(defaultdict(str, times, ScanningSequence="GR")) == ""
