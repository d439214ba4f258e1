"""Patient IDs as anonymisers and typists leave them."""

import re
import unicodedata

_PLACEHOLDER = re.compile(
    r"(anon\D*|unknown|unbekannt|inconnu|none|null|removed|redacted|de.?identified|no.?id|n/?a"
    r"|patient(.?id)?|id|test|research|x+|\W+)"
)


def tidy_id(text: str) -> str:
    """One spelling for stray spaces and composed letters. Empty for what names nobody."""
    tidied = " ".join(unicodedata.normalize("NFKC", text).split())
    return "" if _PLACEHOLDER.fullmatch(tidied.lower()) else tidied


def tagged_id(text: str) -> str:
    """In a file's tags, zeros are a placeholder too. In a table, 0 may be the first patient."""
    return tidy_id(text) if text.strip("0 ") else ""
