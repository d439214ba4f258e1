"""Several results, for one report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tumorlab.common.errors import InputError
from tumorlab.common.files import PARTIAL
from tumorlab.results.result import RESULT_FILE, TUNED, Result


def results_in(folder: Path) -> list[Result]:
    files = sorted(file for file in folder.rglob(RESULT_FILE) if PARTIAL not in str(file))
    if not files:
        raise InputError(f"{folder} holds no results. Give a folder that --out wrote.")
    return [Result.read(file.parent) for file in files]


def distinct(results: Sequence[Result]) -> list[Result]:
    """One result per configuration, under names that tell them apart."""
    kept = list({result.about.configuration: result for result in results}.values())
    titles = Counter((result.about.split_key, result.name) for result in kept)
    return [
        _numbered(each) if titles[each.about.split_key, each.name] > 1 else each for each in kept
    ]


def _numbered(result: Result) -> Result:
    name = f"{result.name} {result.about.configuration[:6]}"
    return replace(result, about=result.about.model_copy(update={"name": name}))


def best_of(results: Sequence[Result]) -> Result:
    """By validation loss, so that test images choose nothing. A study's winners come first."""
    trained = [result for result in results if not result.history.empty]
    tuned = [result for result in trained if result.name.endswith(TUNED)]
    return min(tuned or trained, key=lambda result: result.validation_loss, default=results[0])


def main_family(results: Sequence[Result]) -> list[Result]:
    """Those on the split that says most: no leak or control, and then the most test cases."""

    def weakness(result: Result) -> tuple[bool, int, int]:
        doubts = len(set(result.marks) - {"collapsed"})
        return result.history.empty, doubts, -len(result.predictions)

    key = min(results, key=weakness).about.split_key
    return [result for result in results if result.about.split_key == key]
