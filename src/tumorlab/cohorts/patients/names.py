"""What a name in a path or a cell says about a patient."""

import re
from collections import defaultdict
from collections.abc import Collection
from statistics import median

from tumorlab.cohorts.classes import names_a_class

# Each finds an ID as its first group. A word says that it is a patient; a lone P only suggests it.
WORDED_ID = re.compile(
    r"(?<![a-z\d])(sub-[a-z\d]+|(?:subj(?:ect)?|sub|patient|paciente|paziente|participant|pat|pt"
    r"|pid|mrn|case)[-_ #]*[a-z]{0,4}\d+|tcga[-_]\w\w[-_][a-z\d]{4})",
    re.IGNORECASE,
)
LETTERED_ID = re.compile(r"^(P[-_]?[A-Z]{0,3}\d+|p\d+)")

_NO_PATIENT = re.compile(
    r"(ax(ial)?|tra(nsverse|nsversal)?|cor(onal)?|sag(ittal)?|anat|batch|lot|part|set|fold|site"
    r"|cent(er|re)|hospital|scanner|visit|ses(sion)?|series|se|study|st|run|echo|pre|post|before"
    r"|after|baseline|follow.?up|left|right|old|new|raw|original|processed|cropped|export|data"
    r"|dicom|dcm|nifti|png|jpe?g|tiff?|mri?|images?|imgs?|im|scans?|slices?|slc?|frame|z|copy"
    r")[-_ ]*\d{0,3}|(19|20)\d\d",
    re.IGNORECASE,
)
_DATE = r"(?:19|20)\d\d(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d)?)?|[0-3]\d[-_.][01]\d[-_.](?:19|20)\d\d"
_VISIT = (
    rf"{_DATE}|(?:visit|ses|session|study|scan|exam|mri?|tp|fu|follow.?up)[-_ ]?\d{{0,2}}|v\d\d?"
    r"|(?:pre|post)(?:.?op)?|baseline|left|right|copy|\(\d\)"
    r"|ax(?:ial)?|tra|cor(?:onal)?|sag(?:ittal)?|t[12](?:w|c|ce)|flair"
)
ONE_VISIT = re.compile(
    rf"(?:(?:{_DATE})[-_ ]+(?=[a-z]))?(.+?)(?:[-_ ]+(?:{_VISIT}))*", re.IGNORECASE
)
_NUMBERED = re.compile(
    r"(?!tcga)(.{3,}?)(?:[-_ .]+(?:\d\d?|[a-z])|(?<=\d)[a-z])",  # TCGA's IDs end in any letter
    re.IGNORECASE,
)
_ID_AND_MORE = re.compile(
    rf"(?:(?i:{WORDED_ID.pattern})|{LETTERED_ID.pattern}|([A-Za-z]*\d{{5,}}))[-_ .].+"
    r"|([A-Za-z]*\d+[A-Za-z]?)[-_ .][A-Za-z]+"
)
_MOST_VISITS = 6
_USUALLY_NUMBERED, _MOST_NUMBERED = 3, 12
_FEWEST_WITH_NUMBERS = 6


def names_no_patient(name: str) -> bool:
    """A plane, a batch, a visit or a year."""
    return bool(_NO_PATIENT.fullmatch(name.strip()))


def reads_like_id(name: str) -> bool:
    return bool(WORDED_ID.search(name) or LETTERED_ID.match(name))


def without_visits(names: Collection[str], *, numbered: bool) -> dict[str, str]:
    """Each name's patient: `P021` for `P021_2019`. With `numbered`, also for `P021_2` and `P021b`.

    What follows the name may instead be the ID itself, as in `GBM-2019`. Then there are many.
    """
    patients = {name: name for name in names}
    for stem, variants in _by_stem(patients, ONE_VISIT).items():
        is_id = WORDED_ID.fullmatch(stem) or LETTERED_ID.fullmatch(stem)
        if is_id or 1 < len(variants) <= _MOST_VISITS:
            patients |= dict.fromkeys(variants, stem)
    for pattern in (_ID_AND_MORE, _NUMBERED) if numbered else ():
        stems = _by_stem(patients, pattern)
        counts = [len(variants) for variants in stems.values()]
        if len(stems) >= _FEWEST_WITH_NUMBERS and median(counts) <= _USUALLY_NUMBERED:
            for stem, variants in stems.items():
                if 1 < len(variants) <= _MOST_NUMBERED:
                    patients |= dict.fromkeys(variants, stem)
    return patients


def _by_stem(patients: dict[str, str], pattern: re.Pattern[str]) -> dict[str, list[str]]:
    stems = defaultdict(list)
    for name, patient in patients.items():
        match = pattern.fullmatch(patient)
        stem = next(filter(None, match.groups())) if match else patient
        only_a_word = re.fullmatch(r"(?i)p|pat|pt|patient|case|sub|subject|id", stem)
        stems[patient if only_a_word or names_a_class(stem) else stem].append(name)
    return stems
