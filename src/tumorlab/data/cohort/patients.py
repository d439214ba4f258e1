"""One name for each patient, from the layout's names and the files' own IDs."""

import re
from collections.abc import Sequence

from tumorlab.errors import InputError

# What anonymisers write into every file.
_PLACEHOLDER = re.compile(r"(anon(ym(ous|i[sz]ed))?|unknown|none|removed|n/?a|0*|x+|\W+)")


def join_patients(given: Sequence[str], own: Sequence[str]) -> list[str]:
    """Each row's patient. Rows that share a given name or a file's own ID share their patient.

    A given name `7` and a file's ID `7` are one patient too: joining too much cannot leak.
    """
    own = ["" if _PLACEHOLDER.fullmatch(name.lower()) else name for name in own]
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while leaders.setdefault(key, key) != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for name, own_id in set(zip(given, own, strict=True)):
        if name and own_id:
            leaders[leader(own_id.casefold())] = leader(name.casefold())
    names: dict[str, str] = {}
    for name in (*sorted(set(given)), *sorted(set(own))):
        names.setdefault(leader(name.casefold()), name)
    patients = [names[leader((a or b).casefold())] for a, b in zip(given, own, strict=True)]
    distinct = {name.casefold() for name in given if name}
    if len(distinct) > 2 and len(set(patients)) == 1:
        raise InputError(
            f"The files of all {len(distinct)} patients carry the same patient ID, which makes "
            "them one patient. Export them again with an ID for each patient, or with none."
        )
    return patients
