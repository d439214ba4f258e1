"""A paper's methods, from a run's real settings. A paragraph begins with its heading."""

from collections.abc import Mapping
from importlib.metadata import version
from platform import python_version

from tumorlab.common.version import __version__
from tumorlab.common.words import counted, listed
from tumorlab.models.own import is_own
from tumorlab.models.registry import architecture_of
from tumorlab.reporting.method_facts import CohortFacts, MethodFacts
from tumorlab.reporting.statistical_methods import clinical_methods, statistics
from tumorlab.settings.schema import Settings

_ARITHMETIC = {
    "int8": "float32, on features from 8-bit weights with the air around the head left out,"
}
_LIBRARIES = ("TensorFlow", "Keras", "albumentations", "scikit-learn", "SciPy")


def methods_of_training(settings: Settings, model: str, facts: MethodFacts, tuning: str) -> str:
    cohort = facts.cohort
    return _paragraphs(
        {
            "Data": [_data(cohort), _sequences(cohort), _slices(cohort), _control(settings)],
            "Split": [_grouping(cohort), _split(settings, facts)],
            "External test": [_external(settings, facts)],
            "Preparation": [_inputs(settings, facts), _augmentation(settings, facts)],
            "Model": [_training(settings, model, facts), tuning, _decision(settings, facts)],
            "Outlines": [_outlines(facts)],
            "Explanations": [_explanations(model, facts)],
            "Clinical model": [clinical_methods(settings, facts)],
            "Statistics": statistics(settings, cohort, is_pooled=facts.folds > 1),
            "Software": [_software()],
        }
    )


def methods_of_evaluation(settings: Settings, name: str, cohort: CohortFacts) -> str:
    test = (
        f"A saved model ({name}) was scored, unchanged, on this outside cohort, in which no copy "
        "of its training images was found."
    )
    return _paragraphs(
        {
            "Data": [_data(cohort), _sequences(cohort), _slices(cohort), _control(settings)],
            "External test": [test],
            "Statistics": [_grouping(cohort), *statistics(settings, cohort, is_pooled=False)],
            "Software": [_software()],
        }
    )


def _paragraphs(sentences: Mapping[str, list[str]]) -> str:
    texts = {heading: " ".join(filter(None, own)) for heading, own in sentences.items()}
    return "\n\n".join(f"{heading}. {text}" for heading, text in texts.items() if text)


def _size(cohort: CohortFacts) -> str:
    cases = counted(cohort.cases, f"synthetic {cohort.unit}" if cohort.synthetic else cohort.unit)
    by_class = ", ".join(f"{count} {name}" for name, count in cohort.by_class.items())
    patients = f" of {counted(cohort.patients.count, 'patient')}" if cohort.patients.count else ""
    return f"{cases} ({by_class}){patients}"


def _data(cohort: CohortFacts) -> str:
    return f"The data were {_size(cohort)}, read from {listed(cohort.formats)} files."


def _sequences(cohort: CohortFacts) -> str:
    if not cohort.sequences:
        return "The sequence was not recorded."
    if len(cohort.sequences) == 1:
        return f"The sequence was {next(iter(cohort.sequences))}."
    counts = [f"{name} ({count} cases)" for name, count in cohort.sequences.items()]
    return f"The sequences were {listed(counts)}; a case was judged on those that it had."


def _slices(cohort: CohortFacts) -> str:
    if cohort.whole_scans:
        return "A case was one visit's whole scans, with one label; nobody chose slices."
    ways = [_rule(rule) for rule in cohort.rules]
    sentences = [f"Of a volume, {' or '.join(ways)} were used."] if ways else []
    if cohort.has_lone_slices:
        which = "The other slices" if ways else "The slices"
        sentences.append(f"{which} were supplied as single images, chosen before the analysis.")
    if cohort.knows_lesion:
        sentences.append("The choice thus rested on knowledge of the lesion.")
    return " ".join(sentences)


def _rule(rule: str) -> str:
    if rule.startswith("middle"):
        return f"the middle slices ({rule.partition(':')[2] or 1} a scan)"
    return "all slices" if rule == "all" else "the slices that a mask or a given range marked"


def _control(settings: Settings) -> str:
    if settings.data.control == "none":
        return ""
    return "As a control, labels were permuted between groups."


def _grouping(cohort: CohortFacts) -> str:
    kind = "a patient with all copies of their scans"
    if not cohort.patients.count:
        kind = "a picture with its copies, and the slices that look like its neighbours in one scan"
    return f"A search for duplicates left {counted(cohort.groups, 'group')}, each {kind}."


def _split(settings: Settings, facts: MethodFacts) -> str:
    split = settings.split
    by = "by group" if split.by == "group" else "by image, so that a group can be on both sides"
    if facts.given_test:
        return f"A given test set was kept, and the rest was divided {by}."
    if split.folds == 1:
        ratio = ":".join(f"{share:g}" for share in split.proportions)
        return f"One stratified split into training, validation and test ({ratio}) was made {by}."
    share = split.proportions[1] / sum(split.proportions[:2])
    text = (
        f"Stratified {split.folds}-fold cross-validation was done {by}, with a validation part "
        f"taken from each fold's training data ({share:.0%} of it). Each case was answered by the "
        "fold that had not learned from it. The saved model is the mean of the folds."
    )
    if split.repeats > 1:
        text += f" It was repeated {split.repeats} times, and each image's predictions averaged."
    return text


def _external(settings: Settings, facts: MethodFacts) -> str:
    if not (facts.held_out and facts.held_out.cases):
        return ""
    model = f"the mean of the {facts.folds} folds' models" if facts.folds > 1 else "the model"
    return (
        f"A further {_size(facts.held_out)}, chosen by '{settings.data.hold_out}', were set aside "
        f"before all other steps. They had no part in training, tuning or calibration, and were "
        f"answered by {model}, unchanged."
    )


def _inputs(settings: Settings, facts: MethodFacts) -> str:
    pool = settings.pool
    steps = ["contrast-stretched"]
    if facts.layout:
        crop = "cropped to the tissue" if pool.crop == "canny" else "left uncropped"
        crop += f", cut to the region {pool.region}" if pool.region else ""
        return (
            "Each scan was scaled by its median tissue signal, and a case's sequences were laid on "
            f"one {facts.layout.plane} grid by their headers, without registration. Slices under "
            f"3 mm were averaged to about 4 mm. The volume was {crop} and resampled to "
            f"{pool.size}×{pool.size} a slice."
        )
    if pool.crop == "canny":
        steps.append("cropped to the head by Canny edges")
    if pool.region is not None:
        steps.append(f"cropped to the region {pool.region}")
    text = f"Slices were {', '.join(steps)} and resized to {pool.size}×{pool.size}."
    if not facts.per_class:
        return text
    filters = "one set of filters" if pool.filter_choice == "shared" else "filters of its own"
    where = "in training only" if settings.split.copies_in == "training" else "in every split"
    return (
        f"{text} Each class was oversampled to {facts.per_class} images with {filters}, and the "
        f"copies were used {where}."
    )


def _augmentation(settings: Settings, facts: MethodFacts) -> str:
    if facts.layout:
        several = len(facts.layout.sequences) > 1
        hidden = ", but sequences were hidden at random in training" if several else ""
        return f"Scans were not augmented{hidden}."
    augmentation = settings.augmentation
    steps = {
        "horizontal flips": augmentation.flip,
        f"rotation (±{augmentation.rotate_degrees:g}°)": augmentation.rotate_degrees,
        f"shifts (±{augmentation.shift:.0%})": augmentation.shift,
        f"shear (±{augmentation.shear_degrees:g}°)": augmentation.shear_degrees,
        f"zoom (±{augmentation.zoom:.0%})": augmentation.zoom,
        f"brightness (±{augmentation.brightness:.0%})": augmentation.brightness,
    }
    if not (used := [step for step, amount in steps.items() if amount]):
        return "Training images were not augmented."
    views = f"into {facts.views} fixed versions each," if facts.views else "afresh each epoch"
    return f"Training images were augmented {views} by {', '.join(used)}."


def _training(settings: Settings, model: str, facts: MethodFacts) -> str:
    training, architecture = settings.training, architecture_of(model)
    network = architecture.description
    if architecture.weights:
        blocks = training.trainable_blocks * architecture.fine_tunes
        network += (
            f", of which the last {counted(blocks, 'block')} learned"
            if blocks
            else ", which stayed frozen"
        )
    if facts.components:
        network += f", on {facts.components} principal components of each fold's training patches"
    batch = training.cases_a_batch(whole_scans=facts.layout is not None)
    stop = f", stopping after {training.patience} without improvement" if training.patience else ""
    which = "with the lowest validation loss" if training.keep == "best" else "that came last"
    kept = f"the epoch {which} was kept."
    if unchosen := facts.unchosen:
        where = f"{unchosen} of {facts.folds} folds"
        kept += f" In {where}, validation was too small to choose or stop by, so the last was kept."
    dropout = "" if is_own(model) else f"dropout {training.dropout:.2g}, "
    arithmetic = _ARITHMETIC.get(facts.precision, facts.precision)
    text = (
        f"The model was {network}. It was trained in {arithmetic} with cross-entropy and "
        f"Adam (Kingma 2015; learning rate {training.learning_rate:.3g}, batch {batch}, {dropout}"
        f"seed {training.seed}) for up to {training.epochs} epochs{stop}; "
        f"{kept}"
    )
    if training.weighting == "balanced":
        text += " Classes, and groups within a class, had equal weight in the loss."
    return text


def _outlines(facts: MethodFacts) -> str:
    if not facts.outlines:
        return ""
    return (
        f"{counted(facts.cohort.masks, facts.cohort.unit)} had a mask. A small decoder first "
        "learned from the training masks to outline the lesion, with cross-entropy and Dice loss, "
        "and the classifier read the patches that it found; prediction used no mask. The outline's "
        "threshold was chosen on validation masks. The Dice coefficient (Dice 1945) was computed "
        "on the original grid, and its interval by a percentile bootstrap over groups (Efron 1979)."
    )


def _explanations(model: str, facts: MethodFacts) -> str:
    architecture = architecture_of(model)
    kind = "Grad-CAM (Selvaraju 2017)"
    if facts.outlines:
        kind = "each patch's probability of lying in the lesion"
    elif architecture.learns_from_masks:
        kind = "each patch's share in the model's score"
    elif not (architecture.weights or is_own(model)):
        kind = "gradient times activation in the last feature map"
    checked = ", and were checked against the masks" if facts.cohort.masks else ""
    return f"Heat maps show {kind}{checked}."


def _decision(settings: Settings, facts: MethodFacts) -> str:
    calibrated, folds = facts.calibrated, facts.folds
    text = "Probabilities were not calibrated."
    if calibrated:
        some = "" if calibrated == folds else f" in {calibrated} of {folds} folds"
        text = (
            f"Probabilities were calibrated on validation images{some}, by a slope and intercepts "
            "(after Platt 1999) with a Student's t prior that favours the network's own answers."
        )
    if facts.thresholded:
        wanted = settings.evaluation.sensitivity
        return f"{text} The threshold was set on validation images for a sensitivity of {wanted}."
    return f"{text} The likeliest class was predicted."


def _software() -> str:
    libraries = listed([f"{name} {version(name)}" for name in _LIBRARIES])
    return (
        f"The analysis used tumorlab {__version__} on Python {python_version()}, with {libraries}."
    )
