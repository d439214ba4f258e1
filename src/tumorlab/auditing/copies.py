"""Which slices show the same picture: a coarse search of all pairs, then a fine check of a few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tumorlab.auditing.alignment import agreement
from tumorlab.auditing.descriptor import HASH_FREQUENCIES, POSES, Descriptor, posed, posed_spectra
from tumorlab.common import cores

_LEAST_LIKENESS = 0.6
_LEAST_AGREEMENT = 0.92
# One patient's neighbouring slices pass the bar above, and are grouped whatever is found here.
_LEAST_LIKENESS_IN_PATIENT = 0.85
_LEAST_AGREEMENT_IN_PATIENT = 0.975
_CANDIDATES = 32
# A slice's search ends after this many of its likest candidates were no copies.
_MISSES = 3
_MOST_DIFFERING_BITS = 14  # of 256
_BLOCK_CELLS = 2**22


@dataclass
class _Search:
    row: int
    queue: Iterator[int]  # other rows, the likest first
    least_agreement: float
    misses: int = 0


def find_copies(descriptors: Sequence[Descriptor], patients: Sequence[str]) -> list[list[int]]:
    """Sets of two or more positions that show one picture. Blank slices are in none.

    A patient's neighbouring slices look alike, so they queue apart from other patients' slices
    and cannot crowd out a copy among those. "" is an unknown patient.
    """
    rows = [row for row, each in enumerate(descriptors) if not each.blank]
    pictures = [descriptors[row] for row in rows]
    searches = list(_searches(pictures, [patients[row] for row in rows]))
    return sorted(sorted(rows[each] for each in same) for same in _confirm(pictures, searches))


def match_signatures(new: Sequence[str], known: Sequence[str]) -> list[tuple[int, int]]:
    """(position in `new`, position of the closest in `known`) for each new image that is a copy.

    A blank image's signature is empty and matches nothing.
    """
    new_rows, new_signs = _signs(new)
    known_rows, known_signs = _signs(known)
    if not known_rows:
        return []
    bits = HASH_FREQUENCIES**2
    matches = []
    for block in _blocks(len(new_rows), POSES * len(known_rows)):
        by_hash = [
            _best_over_poses(new_signs[block, part], known_signs[:, part].reshape(-1, bits))
            for part in range(known_signs.shape[1])
        ]
        for row, differing in zip(new_rows[block], (bits - np.max(by_hash, 0)) / 2, strict=True):
            if differing.min() <= _MOST_DIFFERING_BITS:
                matches.append((row, known_rows[differing.argmin()]))
    return matches


def _signs(signatures: Sequence[str]) -> tuple[list[int], np.ndarray]:
    rows = [row for row, signature in enumerate(signatures) if signature]
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(signatures)), np.uint8))
    signs = bits.astype(np.float32) * 2 - 1
    return rows, signs.reshape(len(rows), 2, HASH_FREQUENCIES, HASH_FREQUENCIES)


def _searches(descriptors: list[Descriptor], patients: list[str]) -> Iterator[_Search]:
    if not descriptors:
        return
    whole = np.stack([each.outlines[0].ravel() for each in descriptors])
    owners = np.unique(patients, return_inverse=True)[1]
    most_trims = max(len(each.outlines) for each in descriptors)
    for block in _blocks(len(descriptors), POSES * most_trims * len(descriptors)):
        outlines = [each.outlines for each in descriptors[block]]
        by_trim = _best_over_poses(np.concatenate(outlines), whole)
        ends = np.cumsum([len(each) for each in outlines])
        for row, trims in enumerate(np.split(by_trim, ends[:-1]), block.start):
            likeness = trims.max(axis=0)
            likeness[row] = 0
            own = (owners == owners[row]) & bool(patients[row])
            yield _Search(row, _queue(likeness * ~own, _LEAST_LIKENESS), _LEAST_AGREEMENT)
            yield _Search(
                row, _queue(likeness * own, _LEAST_LIKENESS_IN_PATIENT), _LEAST_AGREEMENT_IN_PATIENT
            )


def _queue(likeness: np.ndarray, least: float) -> Iterator[int]:
    rows = np.flatnonzero(likeness >= least)
    if len(rows) > _CANDIDATES:
        rows = rows[np.argpartition(-likeness[rows], _CANDIDATES)[:_CANDIDATES]]
    return iter(rows[np.argsort(-likeness[rows], kind="stable")].tolist())


def _confirm(descriptors: list[Descriptor], searches: list[_Search]) -> list[set[int]]:
    """Check the head of every queue, round by round, so that threads cannot change the result."""
    joined = DisjointSet(range(len(descriptors)))
    agreements: dict[tuple[int, int], float] = {}
    while searches:
        turns = [(search, pair) for search in searches if (pair := _next_pair(search, joined))]
        pairs = sorted({pair for _, pair in turns} - agreements.keys())
        measured = cores.threads().map(
            lambda pair: _pair_agreement(*(descriptors[i] for i in pair)), pairs
        )
        agreements.update(zip(pairs, measured, strict=True))
        for search, pair in turns:
            if agreements[pair] >= search.least_agreement:
                joined.merge(*pair)
            else:
                search.misses += 1
        searches = [search for search, _ in turns if search.misses < _MISSES]
    return [members for members in joined.subsets() if len(members) > 1]


def _next_pair(search: _Search, joined: DisjointSet) -> tuple[int, int] | None:
    for other in search.queue:
        if not joined.connected(search.row, other):
            return min(search.row, other), max(search.row, other)
    return None


def _pair_agreement(first: Descriptor, second: Descriptor) -> float:
    """Either may be the cropped one: align them the way round in which their outlines fit best."""
    fits = [
        (np.einsum("pij,vij->pv", _all_poses(cropped.outlines[0]), whole.outlines), cropped, whole)
        for cropped, whole in ((first, second), (second, first))
    ]
    likeness, cropped, whole = max(fits, key=lambda fit: fit[0].max())
    pose, trim = divmod(int(likeness.argmax()), len(whole.trims))
    return agreement(posed(cropped.head, pose), whole.head, whole.trims[trim])


def _best_over_poses(spectra: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n, side, side) and (m, side * side) to the (n, m) largest dot products of any pose."""
    products = _all_poses(spectra).reshape(-1, known.shape[1]) @ known.T
    return products.reshape(POSES, len(spectra), len(known)).max(axis=0)


def _all_poses(spectra: np.ndarray) -> np.ndarray:
    return np.stack([posed_spectra(spectra, pose) for pose in range(POSES)])


def _blocks(rows: int, cells_per_row: int) -> list[slice]:
    step = max(1, _BLOCK_CELLS // cells_per_row)
    return [slice(start, start + step) for start in range(0, rows, step)]
