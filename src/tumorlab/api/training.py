"""Functions that train. `data` is a folder, a label table, or demo, navoneel or cheng.

The examples use a folder `cohort`, and are made small to be quick.
"""

from typing import Unpack

from tumorlab.api.calling import command, overrides_of, session_of, settings_of, workspace_of
from tumorlab.api.options import PathLike, TrainingOptions
from tumorlab.api.results import Run


@command
def train(data: PathLike | None = None, **options: Unpack[TrainingOptions]) -> Run:
    """Train and evaluate a model on any cohort.

    >>> small = {"size": 96, "batch_size": 8}
    >>> run = tumorlab.train("cohort", model="orbital-cnn", epochs=2, folds=2, settings=small)
    >>> result = run.results["orbital-cnn"]
    >>> result.metrics["images"], len(result.predictions)
    (32, 32)
    """
    return experiment("train", data, **options)


@command
def orbital(data: PathLike | None = None, **options: Unpack[TrainingOptions]) -> Run:
    """The orbital paper's CNN, on T1 and T2.

    >>> tumorlab.orbital("cohort", quick=True, settings={"size": 96}).best.marks[0]
    'quick'
    """
    return experiment("orbital", data, **options)


@command
def brain(data: PathLike | None = None, **options: Unpack[TrainingOptions]) -> Run:
    """The brain paper's CNN against VGG-16, ResNet-50 and Inception-v3.

    >>> run = tumorlab.brain("cohort", model="brain-cnn", quick=True, settings={"size": 96})
    >>> list(run.results)
    ['brain-cnn']
    """
    return experiment("brain", data, **options)


@command
def experiment(name: str, data: PathLike | None = None, **options: Unpack[TrainingOptions]) -> Run:
    """Run any experiment that params.yaml defines.

    >>> tumorlab.experiment("liver", "cohort")
    Traceback (most recent call last):
    tumorlab.common.errors.InputError: Unknown experiment 'liver'. Choose one of brain, orbital, ...
    """
    settings = settings_of(name, data, options)

    from tumorlab.workflows.experiment import run_experiment

    with session_of(options) as session:
        return Run.of(run_experiment(settings, session), session.out)


@command
def reproduce(
    data: PathLike | None = None,
    *,
    experiment: str | None = None,
    **options: Unpack[TrainingOptions],
) -> Run:
    """Set the published figures beside both protocols and their controls.

    `experiment` is orbital or brain; by default orbital if the data has T1 or T2.

    >>> run = tumorlab.reproduce("cohort", model="orbital-cnn", quick=True, settings={"size": 96})
    >>> list(run.results)[:3]
    ['paper/orbital-cnn', 'paper-by-group/orbital-cnn', 'strict/orbital-cnn']
    """
    from tumorlab.workflows.reproduce import reproduce

    overrides, quick = overrides_of(data, options), bool(options.get("quick"))
    with session_of(options) as session:
        return Run.of(reproduce(experiment, overrides, quick, session), session.out)


@command
def tune(
    experiment: str,
    data: PathLike | None = None,
    *,
    trials: int | None = None,
    storage: str | None = None,
    anonymous: bool = False,
    **options: Unpack[TrainingOptions],
) -> Run:
    """Search learning rate, dropout and epochs with Optuna, on validation images alone.

    `experiment` is orbital, brain or train. Each study is brought to `trials`, in optuna.db or at
    the database URL `storage`. If `anonymous`, the tables in `out` name images by hash.

    >>> options = {"model": "orbital-cnn", "quick": True, "settings": {"size": 96}}
    >>> list(tumorlab.tune("train", "cohort", trials=2, **options).results)
    ['orbital-cnn-tuned', 'orbital-cnn']
    """
    from tumorlab.settings.loading import load_tuning_settings, own_params

    overrides = overrides_of(data, {**options, "trials": trials})
    own, quick = own_params(workspace_of(options)), bool(options.get("quick"))
    settings = load_tuning_settings(experiment, overrides, own, quick=quick)

    from tumorlab.workflows.tune import tune

    with session_of(options, anonymous=anonymous) as session:
        return Run.of(tune(settings, storage, session), session.out)
