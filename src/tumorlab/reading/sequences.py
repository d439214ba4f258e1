"""A guess at a scan's sequence, from its tags or its name."""

import re
from collections import defaultdict
from pathlib import Path

from tumorlab.reading.contrast import contrast_of

# The first that fits wins. Only these fixed words reach a cohort: a description may hold a name.
_SEQUENCES = {
    "mip": r"\b(min?ip|mip)\b",
    "subtraction": r"\bsub(tr\w*)?\b(?! ?\w*\d)",
    "adc": r"\b[de]?adc\b",
    "dwi": r"dwi|\bdti|diff|tracew",
    "perfusion": r"perf|\b(p?c?asl|dsc|dce)\b",
    "angiography": r"\b(tof|mra|mrv)\b|angio",
    "swi": r"\bswi|\bswan\b|\bt2 ?(\*|star)",
    "t1": r"(?<![a-z])[se]?t1(?!\d)|mp ?rage|spgr|bravo",
    "flair": r"flair|dark fluid",
    "stir": r"\b(stir|tirm)\b",
    "t2": r"(?<![a-z])[se]?t2(?!\d)",
    "pd": r"\bpdw?\b",
}
_FAT_SUPPRESSED = r"(?<![a-z])fs\b|fat ?sat|\bspa?ir\b"
_LOCALISER = re.compile(r"locali[sz]|scout|survey|topogram|calib|\b(loc|3 ?pl(ane)?)\b")
# The codes of ImageType and FrameType that tell a series' volumes apart. The first that fits wins.
IMAGE_TYPES = {
    **dict.fromkeys(("WATER", "W"), "water"),
    **dict.fromkeys(("FAT", "F"), "fat"),
    **dict.fromkeys(("IN_PHASE", "IP"), "inphase"),
    **dict.fromkeys(("OUT_OF_PHASE", "OPP_PHASE", "OP"), "outphase"),
    **dict.fromkeys(("MAGNITUDE", "M"), "magnitude"),
    **dict.fromkeys(("PHASE", "P"), "phase"),
    **dict.fromkeys(("REAL", "R"), "real"),
    **dict.fromkeys(("IMAGINARY", "I"), "imaginary"),
    "ADC": "adc",
}
_PART_WORD = re.compile(
    rf"\b(b\d{{1,4}}|(echo|volume)\d+|{'|'.join(sorted(set(IMAGE_TYPES.values()) - {'adc'}))})\b"
)
# In a file's name only a whole word counts: `diffuse_glioma.png` is no diffusion image.
_SEQUENCE_WORD = re.compile(
    r"\b((ce)?t[12](wi?|c|ce|gd|fs|post|pre|star|n|f)?|flair|dwi|adc|swi|stir|mprage|pdw)\b"
)
_TELLING_WORD = re.compile(
    rf"{_SEQUENCE_WORD.pattern}|\+ ?c\b|\*|\b(pre|post|ce|gd|gad|star|(non? ?)?contrast)\b"
)
_FOLDERS_THAT_TELL = 3


def description_of(tags: dict[str, str]) -> str:
    return tags["SeriesDescription"] or tags["ProtocolName"]


def words_of(tags: dict[str, str]) -> str:
    return re.sub(r"[\s_/-]+", " ", description_of(tags).lower())


def is_localiser(tags: dict[str, str]) -> bool:
    return "LOCALIZER" in tags["ImageType"] or bool(_LOCALISER.search(words_of(tags)))


def guess_sequence(tags: dict[str, str]) -> str:
    """Empty when neither the description nor the timing tells."""
    if tags["Modality"] in ("CT", "PT", "US", "CR", "DX", "NM"):
        return tags["Modality"].lower()
    words = words_of(tags)
    named = (name for name, pattern in _SEQUENCES.items() if re.search(pattern, words))
    sequence = next(named, "") or _from_timing(tags)
    if sequence in ("t2", "pd"):
        sequence = _by_echo(tags) or sequence
    return f"{sequence}-fs" if sequence and is_fat_suppressed(words) else sequence


def is_fat_suppressed(words: str) -> bool:
    return bool(re.search(_FAT_SUPPRESSED, words))


def sequence_in_tags(tags: dict[str, str]) -> str:
    """The kind of image that a model must have learned from. Contrast changes the look of T1."""
    sequence = guess_sequence(tags).removesuffix("-fs")
    if sequence != "t1":
        return sequence
    return {True: "t1-contrast", False: "t1", None: ""}[contrast_of(tags).given]


def sequence_in_name(name: str) -> str:
    """As `Scan.sequence`, for a name such as `ax_T2`, `T1+C` or `dwi-b1000`."""
    words = re.sub(r"[\s_-]+", " ", name.lower())
    if not _SEQUENCE_WORD.search(words):
        return with_part("", words) if re.fullmatch(r"volume\d+", words) else ""
    telling = " ".join(match[0] for match in _TELLING_WORD.finditer(words))
    telling = re.sub("t2f$", "flair", re.sub(r"\bcet1", "ce t1", telling))
    return with_part(sequence_in_tags(defaultdict(str, SeriesDescription=telling)), words)


def with_part(sequence: str, part: str) -> str:
    """`dwi b1000`: a space sets off what tells the volumes of one series apart."""
    return " ".join([sequence, *(match[0] for match in _PART_WORD.finditer(part))]).strip()


def are_alike(sequence: str, other: str) -> bool:
    """What only one of them tells is no difference."""
    (kind, _, part), (other_kind, _, other_part) = sequence.partition(" "), other.partition(" ")
    if not (kind and other_kind) or kind.startswith("volume") != other_kind.startswith("volume"):
        return True
    return kind == other_kind and (part == other_part or not (part and other_part))


def sequence_in_path(path: Path, is_volume: bool) -> str:
    """From the file's name, else its nearest folders. A picture `T1.png` may be tumour 1."""
    stem = path.name.partition(".")[0]
    if not is_volume:
        stem = re.sub(r"(?i)^t\d(?![a-z])", "", stem)
    folders = [folder.name for folder in path.absolute().parents[:_FOLDERS_THAT_TELL]]
    # A folder tells only if it is named for the sequence alone: `t1_and_t2_study` does not.
    alone = [name for name in folders if len(re.split(r"[\s_-]+", name)) <= 2]
    return next(filter(None, map(sequence_in_name, [stem, *alone])), "")


def _from_timing(tags: dict[str, str]) -> str:
    """Only a spin echo's weighting follows from its times, which are in milliseconds."""
    if "SE" not in tags["ScanningSequence"] or not (times := _spin_echo_times(tags)):
        return ""
    repetition, echo, inversion = times
    if inversion > 0:
        return "flair" if inversion > 1500 and echo > 70 else ""
    return "t1" if repetition < 900 and echo < 30 else _by_echo(tags)


def _by_echo(tags: dict[str, str]) -> str:
    """A double echo's description names both weightings, or only one of them."""
    repetition, echo, inversion = _spin_echo_times(tags) or (0, 0, 0)
    if repetition <= 1500 or inversion > 0:
        return ""
    return "pd" if 0 < echo < 40 else "t2" if echo > 60 else ""


def _spin_echo_times(tags: dict[str, str]) -> tuple[float, float, float] | None:
    if re.search("EP|GR", tags["ScanningSequence"]):
        return None
    try:
        repetition, echo = float(tags["RepetitionTime"]), float(tags["EchoTime"])
        return repetition, echo, float(tags["InversionTime"] or 0)
    except ValueError:
        return None
