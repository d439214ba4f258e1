"""Which of a visit's scans is which of the sequences that a model of whole scans reads."""

import re
from collections.abc import Sequence

from tumorlab.inference.cases import WholeCase
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.scope import Scope
from tumorlab.reading import Scan
from tumorlab.reading.sequences import is_fat_suppressed, sequence_in_name, words_of
from tumorlab.reading.whole import read_volume


def match_scans(
    classifier: Classifier, scans: Sequence[Scan], told: Sequence[str | None]
) -> dict[str, Scan]:
    """By the model's names, the scan that fits each best. `told` is the user's word for each."""
    layout, offers = classifier.layout, []
    assert layout
    is_only = len(layout.sequences) == 1
    for scan, word in zip(scans, told, strict=True):
        for name, scope in zip(layout.sequences, classifier.scope.parts, strict=True):
            if scan.count > 1 and (merit := _merit(scan, word, name, scope, is_only)):
                offers.append((merit, name, scan))
    matched: dict[str, Scan] = {}
    for _, name, scan in sorted(offers, key=lambda offer: offer[0], reverse=True):
        if name not in matched and not any(scan is taken for taken in matched.values()):
            matched[name] = scan
    return matched


def read_case(classifier: Classifier, matched: dict[str, Scan]) -> WholeCase:
    return WholeCase.of(classifier, {name: read_volume(scan) for name, scan in matched.items()})


def why_none_fits(classifier: Classifier, scans: Sequence[Scan]) -> str:
    assert classifier.layout
    volumes = [scan for scan in scans if scan.count > 1]
    if not volumes:
        return "This is a single slice, and the model learned from whole scans."
    parts = zip(classifier.layout.sequences, classifier.scope.parts, strict=True)
    learned = ", ".join(name or part.sequence for name, part in parts)
    if found := sorted({scan.sequence for scan in volumes} - {""}):
        return f"This is {', '.join(found)}, and the model learned from {learned}."
    return (
        f"Nothing tells which sequence this is, and the model learned from {learned}. Name each "
        "file after its sequence, or give --sequence."
    )


def _merit(
    scan: Scan, told: str | None, name: str, scope: Scope, is_only: bool
) -> tuple[int, ...] | None:
    """None if the scan cannot be this sequence."""
    tags = scan.header.tags
    words = words_of(tags) if tags else f"{scan.name.parent.name} {scan.name.name} {scan.part}"
    words = " ".join(re.findall(r"[^\W_]+", (told or words).lower()))
    sequence = sequence_in_name(told) if told else scan.sequence
    is_named_so = bool(name) and f" {' '.join(re.findall(r'[^-_ ]+', name))} " in f" {words} "
    if told and told.lower() == name:
        sequence, is_named_so = scope.sequence, True
    is_known = bool(sequence and scope.sequence)
    if scope.objection_to_scan(sequence, "") or not (is_known or is_named_so or is_only):
        return None
    return (
        sequence == scope.sequence,
        scan.header.plane in scope.planes,
        is_fat_suppressed(words) == is_fat_suppressed(name),
        is_named_so,
        not tags.get("ImageType", "").startswith("DERIVED"),
        scan.count,
    )
