"""What a scan's path says besides its patient: the visit, and words for what it shows."""

import re
from pathlib import PurePosixPath

from tumorlab.cohorts.entries import Entry
from tumorlab.reading.sequences import sequence_in_name

MASK_FOLDER = re.compile(
    r"(?i)((tumou?r|lesion|manual)[\W_]?)?(masks?|labels?(tr|ts)?|segs?|segmentations?|rois?"
    r"|annotations?|outlines?|gt|rtstruct)"
)
_PLAIN_FOLDER = re.compile(
    r"(?i)anat|dwi|nifti|nii|nrrd|dicom|dcm|images?(tr|ts)?|scans?|mri?|raw(data)?"
    r"|ax(ial)?|cor(onal)?|sag(ittal)?"
)
_SESSION = re.compile(
    r"(?i)(?<![a-z\d])(ses-[a-z\d]+|(visit|session|tp|fu)[-_ ]?\d+|(pre|post)[-_ ]?op"
    r"|baseline|follow[-_ ]?up|(19|20)\d\d(-?[01]\d-?[0-3]\d)?)(?![a-z\d])"
)
_ENDING = re.compile(r"(?i)(\.seg)?\.[a-z][a-z\d]{1,4}(\.gz)?$")


def stem_of(path: str) -> str:
    return _ENDING.sub("", PurePosixPath(path).name)


def own_words(entry: Entry) -> list[str]:
    """Those of the file's name, without its patient and its visit."""
    stem = _without_patient(stem_of(entry.path), entry.patient)
    return re.findall(r"[^\W_]+[+*]?|\+[^\W_]+", _SESSION.sub("", stem).lower())


def session_of(entry: Entry) -> tuple[str, ...]:
    """The words in a path that name a visit, as `ses-02` does."""
    named = _SESSION.finditer(_without_patient(entry.path, entry.patient))
    return tuple(sorted({match[0].lower() for match in named}))


def visit_of(entry: Entry) -> tuple[str, ...]:
    """Equal for the scans of one examination."""
    tags = entry.scan.header.tags
    if tags:
        return entry.patient, tags["StudyDate"] or tags["StudyInstanceUID"], *session_of(entry)
    return entry.patient, *home_of(entry), *session_of(entry)


def home_of(entry: Entry) -> tuple[str, ...]:
    """The file's folders, without those that only sort a visit's files."""
    return tuple(name for name in PurePosixPath(entry.path).parent.parts if not only_sorts(name))


def only_sorts(name: str) -> bool:
    names_sequence = len(re.split(r"[\s_-]+", name)) <= 2 and sequence_in_name(name)
    return bool(names_sequence or _PLAIN_FOLDER.fullmatch(name) or MASK_FOLDER.fullmatch(name))


def _without_patient(text: str, patient: str) -> str:
    if not patient:
        return text
    return re.sub(rf"(?i)(?<![^\W_])(sub-)?{re.escape(patient)}(?![^\W_])", "", text)
