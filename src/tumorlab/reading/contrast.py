"""Whether a series was taken with contrast, as far as its tags say."""

import re
from typing import NamedTuple

_AGENT = (
    r"(?:[ck]ontr?ast\w*|contr|cont?|gad\w*|gd\w{0,4}|km|mdc|cm|ce|c|i\.?v\.?|inj\w*|enh\w*"
    r"|контраст\w*|ку)"
)
_WITHOUT = (
    rf"\b(?:pre|pré|non?|without|w o|wo|ohne|vor|sans|avant|sin|sem|senza|zonder|bez|utan|uten"
    rf"|без|до) ?(?:de |iv )?{_AGENT}\b"
    r"|\b(?:pre|pré|nativ\w*|plain|unenh\w*|kontrasts\wz|t1pre|t1n)\b|\b(?:wo|w o)$"
    r"|\bc ?−|−c\b|平扫|平掃|単純|造影前|非造影|조영 ?전|비조영|натив"
)
_WITH = (
    rf"\+ ?{_AGENT}\b|\b{_AGENT} ?\+|\bw {_AGENT}\b|\bpost ?{_AGENT}\b"
    r"|\b(?:post|pós|t1 ?post|gad\w*|gd|km|mdc|ce|t1c|t1ce|t1gd|cet1|enh\w*|[ck]ontrast\w*"
    r"|inj\w*|контраст\w*|dotarem|gadovist|magnevist|multihance|prohance|omniscan|clariscan)\b"
    r"|增强|增強|造影|조영"
)
# Here `pre` and `post` speak of treatment or anatomy.
_ABOUT_OTHER_THINGS = (
    r"\b(?:pre|pré|post|pós)\.? ?(?:op\w*|surg\w*|treat\w*|therap\w*|tx|rt|rad\w*|chemo\w*"
    r"|biops\w*|fossa|fosse|proc\w*|scan|sat\w*|ant)\b|\bant post\b|\bphase contrast\b"
)
_BOTH = r"\b(?:w wo|wo w|w w o|w o w|w (?:and|&) wo|with (?:and|&) without)\b"
_NO_AGENT = ("", "no", "none", "n", "0", "keine", "nein", "non")


class Contrast(NamedTuple):
    """`given` is None where the tags contradict themselves, or are in words that are not known.
    Unless `stated`, it is a guess."""

    given: bool | None
    stated: bool


def contrast_of(tags: dict[str, str]) -> Contrast:
    """A named agent comes last: some scanners name it on every series of a study."""
    if used := tags["ContrastBolusAgentAdministered"]:
        return Contrast(used == "YES", stated=True)
    description = (tags["SeriesDescription"] or tags["ProtocolName"]).lower()
    # A minus before or after a lone C is a sign, and any other joins words.
    signed = re.sub(r"(?:(?<=[\s_])|(?<=t1))-(?=c\b)|(?<=\bc)-(?=\s|$)", "−", description)
    words = re.sub(_ABOUT_OTHER_THINGS, "", re.sub(r"[\s_/-]+", " ", signed)).strip()
    rest, without = re.subn(_WITHOUT, "", words)
    given = bool(re.search(_WITH, rest))
    # In `pre gad` the agent is denied; in `pre post` and `native +C` it is both.
    if re.search(_BOTH, words) or (without and given):
        return Contrast(None, stated=False)
    if without or given:
        return Contrast(given, stated=True)
    if tags["ContrastBolusAgent"].lower() not in _NO_AGENT:
        return Contrast(True, stated=False)
    in_other_letters = re.search(r"[^\W\d_a-zà-ž]", words)
    return Contrast(None if in_other_letters else False, stated=False)
