"""A guess at a scan's sequence and contrast, from its tags or its name."""

import re
from collections import defaultdict
from pathlib import Path

# The first that fits wins. Only these fixed words reach a cohort: a description may hold a name.
_SEQUENCES = {
    "mip": r"\b(min?ip|mip)\b",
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
_WITHOUT_CONTRAST = r"\bpre(\b|con|gad)|\b(non ?|no |without |wo )(con|gad|gd)|\bnativ"
_WITH_CONTRAST = (
    r"\+ ?c\b|\bc ?\+|\bpost(\b|con|gad|gd)|\bgad|\b(gd|km|ce|contrast|t1c|t1ce|t1gd)\b"
)
_NO_AGENT = ("", "no", "none", "n", "0")
# In a file's name only a whole word counts: `diffuse_glioma.png` is no diffusion image.
_SEQUENCE_WORD = re.compile(
    r"\b((ce)?t[12](wi?|c|ce|gd|fs|post|pre|star|n|f)?|flair|dwi|adc|swi|stir|mprage)\b"
)
_TELLING_WORD = re.compile(
    rf"{_SEQUENCE_WORD.pattern}|\+ ?c\b|\*|\b(pre|post|ce|gd|gad|star|(non? ?)?contrast)\b"
)
_ABBREVIATIONS = {"t2f$": "flair", r"\bcet1": "ce t1", "t1post": "t1 post"}
_FOLDERS_THAT_TELL = 3


def description_of(tags: dict[str, str]) -> str:
    return tags["SeriesDescription"] or tags["ProtocolName"]


def words_of(tags: dict[str, str]) -> str:
    return re.sub(r"[\s_/-]+", " ", description_of(tags).lower())


def guess_sequence(tags: dict[str, str]) -> str:
    """Empty when neither the description nor the timing tells."""
    if tags["Modality"] in ("CT", "PT", "US", "CR", "DX", "NM"):
        return tags["Modality"].lower()
    words = words_of(tags)
    named = (name for name, pattern in _SEQUENCES.items() if re.search(pattern, words))
    sequence = next(named, "") or _from_timing(tags)
    return f"{sequence}-fs" if sequence and re.search(_FAT_SUPPRESSED, words) else sequence


def has_contrast(tags: dict[str, str]) -> bool:
    """The description goes first: some scanners name the agent on every series of a study."""
    words = words_of(tags)
    if re.search(_WITHOUT_CONTRAST, words):
        return False
    named_agent = tags["ContrastBolusAgent"].lower() not in _NO_AGENT
    return named_agent or bool(re.search(_WITH_CONTRAST, words))


def sequence_in_tags(tags: dict[str, str]) -> str:
    """The kind of image that a model must have learned from. Contrast changes the look of T1."""
    sequence = guess_sequence(tags).removesuffix("-fs")
    return "t1-contrast" if sequence == "t1" and has_contrast(tags) else sequence


def sequence_in_name(name: str) -> str:
    """As `sequence_in_tags`, for a name such as `ax_T2` or `T1+C`."""
    words = re.sub(r"[\s_-]+", " ", name.lower())
    if not _SEQUENCE_WORD.search(words):
        return ""
    telling = " ".join(match[0] for match in _TELLING_WORD.finditer(words))
    for short, spelled in _ABBREVIATIONS.items():
        telling = re.sub(short, spelled, telling)
    return sequence_in_tags(defaultdict(str, SeriesDescription=telling))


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
    if "SE" not in tags["ScanningSequence"] or "EP" in tags["ScanningSequence"]:
        return ""
    try:
        repetition, echo = float(tags["RepetitionTime"]), float(tags["EchoTime"])
        inversion = float(tags["InversionTime"] or 0)
    except ValueError:
        return ""
    if inversion > 0:
        return "flair" if inversion > 1500 and echo > 70 else ""
    if repetition < 900 and echo < 30:
        return "t1"
    return "t2" if repetition > 2000 and echo > 70 else ""
