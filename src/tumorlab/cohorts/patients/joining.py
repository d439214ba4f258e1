"""One name for each patient, from the layout's names and the files' own IDs."""

from collections.abc import Sequence

from scipy.cluster.hierarchy import DisjointSet

from tumorlab.common.errors import InputError


def join_patients(given: Sequence[str], own: Sequence[str]) -> list[str]:
    """Each row's patient. Rows that share a given name or a file's own ID share their patient.

    A given name `7` and a file's ID `7` are one patient too: joining too much cannot leak.
    """
    same = DisjointSet(name.casefold() for name in (*given, *own))
    for name, own_id in sorted(set(zip(given, own, strict=True))):
        if name and own_id:
            same.merge(name.casefold(), own_id.casefold())
    names: dict[str, str] = {}
    for name in (*sorted(set(given)), *sorted(set(own))):
        names.setdefault(same[name.casefold()], name)
    patients = [names[same[(a or b).casefold()]] for a, b in zip(given, own, strict=True)]
    distinct = {name.casefold() for name in given if name}
    if len(distinct) > 2 and len(set(patients)) == 1:
        raise InputError(
            f"The files of all {len(distinct)} patients carry the same patient ID, which makes "
            "them one patient. Export them again with an ID for each patient, or with none."
        )
    return patients
