"""Descriptions of runs and models, in the Markdown that MLflow shows."""

import re
import shlex
from collections.abc import Callable, Sequence

from tumorlab.common.words import counted, listed
from tumorlab.reporting.advice import caveats_of
from tumorlab.reporting.findings import findings, verdict
from tumorlab.results.collecting import main_family
from tumorlab.results.result import Result, marks_first

# Of the 5,000 characters that a registry's description may have.
_ROOM_FOR_CAVEATS, _ROOM_FOR_FIGURES = 2400, 1400


def run_note(results: Sequence[Result]) -> str:
    family = main_family(results)
    where = "The full report is `report.html`, under **Artifacts**."
    return "\n\n".join([*_within(findings(family), _ROOM_FOR_FIGURES), where, _caveats(family)])


def model_card(results: Sequence[Result]) -> Callable[[str], str]:
    """Given the model's URI. `results` are those of the model, or of its parts."""
    about = results[0].about
    sequences = sorted({name for result in results for name in _sequences(result)})
    reads = "whole scans" if about.whole_scans else "chosen slices"
    data = (
        f"{about.cohort}: {counted(about.cohort_images, about.unit)}, labelled "
        f"{listed(about.classes)}. The model reads {reads}"
        + (f" in {listed(sequences)}" if sequences else "")
        + (f", and {listed(about.covariates)}." if about.covariates else ".")
    )
    figures = [marks_first(verdict(result), result.marks) for result in results]
    options = ["--explain"]
    if results[0].metrics.get("outlines"):
        options.append("--outline")
    if about.covariates:
        options += ["--labels", "NEW_PATIENTS.xlsx"]

    def card(uri: str) -> str:
        command = shlex.join(["tumorlab", "predict", uri, "NEW_SCANS", *options])
        return "\n\n".join(
            [
                f"**Data.** {_as_text(data[:500])}",
                "**Figures.** " + " ".join(_within(figures, _ROOM_FOR_FIGURES)),
                f"**To use it**, for research only: `{command}`",
                _caveats(results),
            ]
        )

    return card


def _sequences(result: Result) -> set[str]:
    used = result.predictions.get("sequences", [result.about.sequence])
    return {name for each in set(used) for name in each.split("; ") if name}


def _caveats(results: Sequence[Result]) -> str:
    foremost = dict.fromkeys(result.caveat for result in results if result.caveat)
    texts = _within([*foremost, *(each.text for each in caveats_of(results))], _ROOM_FOR_CAVEATS)
    return "**Caveats**\n\n" + "\n".join(f"- {text}" for text in texts) if texts else ""


def _within(texts: Sequence[str], room: int) -> list[str]:
    kept: list[str] = []
    for text in map(_as_text, texts):
        if (room := room - len(text) - 3) < 0:
            return [*kept, "The report has more."]
        kept.append(text)
    return kept


def _as_text(text: str) -> str:
    """Class names and headers are the user's, and must not become markup."""
    text = re.sub(r"([\\*_])|(?<=\])(\()", r"\\\1\2", text)
    return text.replace("&", "&amp;").replace("<", "&lt;")
