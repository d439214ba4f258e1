"""What each caveat means for the reader, and what to do about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tumorlab.results.collecting import best_of
from tumorlab.results.result import Result

_WIDE_INTERVAL = 0.2
# By the words of the note, since stored results hold their notes as text.
_ADVICE = {
    "^Synthetic": "Run the same command on real scans before you quote any figure.",
    "^Leaky": "Quote a run under the default protocol, which keeps each patient on one side.",
    "^Quick": "Run it again without --quick.",
    "^Control": "A sound procedure scores about 0.5 here. A higher score shows a leak.",
    "^Shortcut": "The classes were scanned, saved or selected differently, so a model may score "
    "well for the wrong reason. Export all classes in the same way, look at the subgroup on which "
    "the shortcut is wrong, and test on another site.",
    "^There are no patient IDs|^No patient IDs|^Some patient IDs": "The figures may then be too "
    "good. Give each patient a folder or a column in the table, or say where the IDs are with "
    "--patient.",
    "filed under different patients": "One person may have two IDs, or a file was misfiled. "
    "`tumorlab audit` shows the pictures side by side; correct the IDs.",
    "have different labels": "At least one of those labels is wrong. Correct it, or remove the "
    "copies.",
    "^The given test set shares": "Nothing, unless you want those images for training: then "
    "move the whole patient to one side.",
    r"holds [\d,]+ blank": "They teach nothing, and count as errors. Remove them.",
    "^Slices were chosen with knowledge": "Say so in the paper. To test the finding of lesions "
    "too, train on whole scans.",
    "^Patients joined": "If they are different people, export them again, each with their own ID.",
    "^Labels were matched": "Check that both names mean the same finding.",
    "^Left out": "The command names them as it starts. Add what is missing, or report them as "
    "excluded.",
    "^Not held out": "Fill that column in. If any of them belongs to the held-out set, the "
    "external test is not fully external.",
    "^Filled in": "The usual value of the training patients stood in. Complete the table if you "
    "can, and report the number.",
    "not calibrated": "Read a probability as a score, not as a risk. Calibration needs about 35 "
    "patients in the smallest class.",
    "threshold stays at|wanted sensitivity applies": "Read the sensitivity that was reached from "
    "the results, or add patients.",
    "last epoch was kept": "With so few patients the model may have overfitted. Add patients, and "
    "look at the learning curves.",
    "does not outline": "Draw masks for at least as many patients as there are folds.",
    # In some of the folds, but not all.
    r"^Collapsed.* in (\d+) of (?!\1 )": "A fold with few cases of a class can do that by chance, "
    "so look at how many of each class were found. If it is most folds, try a lower "
    "--learning-rate.",
    "^Collapsed": "Do not use this model. Try a lower --learning-rate, or another --model.",
    "would give them no class": "Look at those images in `tumorlab audit`, and remove what is no "
    "scan.",
    "^Undecided": "Add patients, or raise --epochs.",
}


@dataclass(frozen=True)
class Caveat:
    text: str
    advice: str


def with_advice(note: str) -> Caveat:
    plain = note.removeprefix("Held-out patients. ")
    fitting = (advice for words, advice in _ADVICE.items() if re.search(words, plain))
    return Caveat(note, next(fitting, "State this among the study's limitations."))


def caveats_of(results: Sequence[Result]) -> list[Caveat]:
    """The results' notes, each said once, and then what follows from their figures."""
    models_by_note: dict[str, dict[str, None]] = {}
    names = {result.name for result in results}
    for note in (note for result in results for note in result.about.notes):
        name, _, rest = note.partition(": ")
        if name in names:
            models_by_note.setdefault(rest, {})[name] = None
        else:
            models_by_note.setdefault(note, {})
    notes = [f"{', '.join(own)}: {note}" if own else note for note, own in models_by_note.items()]
    return [*map(with_advice, notes), *_of_the_figures(results)]


def _of_the_figures(results: Sequence[Result]) -> list[Caveat]:
    best, caveats = best_of(results), []
    low, high = best.metrics["intervals"]["balanced_accuracy"] or (0, 0)
    if high - low > _WIDE_INTERVAL:
        caveats.append(
            Caveat(
                f"The test is small: the balanced accuracy could lie anywhere from {low:.2f} to "
                f"{high:.2f}.",
                "Quote the interval with every figure. Halving its width takes about four times "
                "the patients.",
            )
        )
    if not any(result.about.is_external for result in results):
        caveats.append(
            Caveat(
                "There is no external test, and figures usually fall at another hospital.",
                "Keep a site or the latest years aside with --hold-out, or score the saved model "
                "on another cohort with `tumorlab evaluate`.",
            )
        )
    if (tried := max(result.about.configurations or 0 for result in results)) > 1:
        caveats.append(
            Caveat(
                f"{tried} models or settings have been tested on this cohort, and the best of "
                "several looks better than it is.",
                "Report how many you tried. Do not choose among them by their test figures.",
            )
        )
    return caveats
