from collections import defaultdict

import pytest

from tumorlab.reading.contrast import contrast_of
from tumorlab.reading.sequences import guess_sequence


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
        *[
            (f"T1 {words}", "t1", False)
            for words in (
                *(
                    "ohne KM",
                    "sans gado",
                    "sin contraste",
                    "轴位平扫",
                    "senza mdc",
                    "без контраста",
                ),
                *("W/O CONTRAST", "wo con", "POST-OP", "POST FOSSA", "C-", "-C", "nativ", "w/o"),
                *("pre-contrast", "NONCON", "sans injection", "pre_gd", "sem contraste"),
            )
        ],
        *[
            (f"T1 {words}", "t1", True)
            for words in (
                *("mit KM", "avec gado", "con contraste", "轴位增强", "con mdc", "с контрастом"),
                *("+C PRE-OP", "W/ CONTRAST", "w con", "POST GAD POST-OP", "C+", "+ Gd", "post"),
            )
        ],
        *[(f"T1 {words}", "t1", None) for words in ("W/WO", "pre/post", "nativ + KM", "صبغة")],
    ],
)
def test_descriptions(description, sequence, contrast):
    tags = defaultdict(str, SeriesDescription=description)
    assert (guess_sequence(tags), contrast_of(tags).given) == (sequence, contrast)


@pytest.mark.parametrize(
    ("repetition", "echo", "inversion", "sequence"),
    [
        ("500", "12", "", "t1"),
        ("4000", "99", "0", "t2"),
        ("9000", "120", "2500", "flair"),
        ("3500", "10", "", "pd"),
    ],
)
def test_timing_names_a_spin_echo_without_a_description(repetition, echo, inversion, sequence):
    times = {"RepetitionTime": repetition, "EchoTime": echo, "InversionTime": inversion}
    assert guess_sequence(defaultdict(str, times, ScanningSequence="SE")) == sequence
    assert guess_sequence(defaultdict(str, times, ScanningSequence="GR")) == ""
