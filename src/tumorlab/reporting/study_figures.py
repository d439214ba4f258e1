"""Optuna's plots of a study."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import optuna
from optuna.importance import PedAnovaImportanceEvaluator
from optuna.trial import create_trial
from optuna.visualization import matplotlib as plots

from tumorlab.reporting.lettering import drawable, families_for

_FEWEST_TO_RELATE = 3
_MOST_CONTOURED = 4


def draw_study(study: optuna.Study, folder: Path, title: str) -> None:
    """Optuna plots only completed trials, which pruning makes few. The plots that relate settings
    to the objective therefore also take each pruned trial, at the value it had reached."""
    from matplotlib import pyplot

    reached = optuna.create_study()
    reached.add_trials(
        create_trial(value=trial.value, params=trial.params, distributions=trial.distributions)
        for trial in study.trials
        if trial.value is not None
    )
    names = list(reached.best_params)
    varied = [name for name in names if len({t.params[name] for t in reached.trials}) > 1]
    drawings: dict[str, Callable[[], object]] = {
        "history": lambda: plots.plot_optimization_history(reached, target_name="Loss")
    }
    if varied and len(reached.trials) >= _FEWEST_TO_RELATE:
        drawings["importance"] = lambda: plots.plot_param_importances(
            reached, PedAnovaImportanceEvaluator(), varied
        )
        drawings["parallel-coordinates"] = lambda: plots.plot_parallel_coordinate(reached, varied)
        if len(varied) > 1:
            drawings["contour"] = lambda: plots.plot_contour(reached, varied[:_MOST_CONTOURED])
    folder.mkdir(parents=True, exist_ok=True)
    # Optuna sets a style for good, and marks each of these plots as experimental.
    title = drawable(title)
    style: Any = {"font.size": 8, "font.family": families_for([title])}
    with warnings.catch_warnings(action="ignore"), matplotlib.rc_context(style), pyplot.ioff():
        for name, draw in drawings.items():
            draw()
            drawing = pyplot.gcf()
            drawing.set_size_inches(8, 6)
            drawing.supxlabel(
                f"{title}. Pruned trials stand at the loss they had reached.", y=-0.04
            )
            drawing.savefig(folder / f"{name}.png", dpi=200, bbox_inches="tight")
            pyplot.close(drawing)
