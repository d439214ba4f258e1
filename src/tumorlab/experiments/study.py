"""One study: its trials through a runner and into MLflow, and its files."""

import shutil
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from filelock import FileLock
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial
from ruamel.yaml import YAML

from tumorlab.common.files import digest, write_csv
from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.session import Session
from tumorlab.experiments.split import Fold
from tumorlab.models.own import without_folders
from tumorlab.models.registry import architecture_of
from tumorlab.reporting.study_figures import draw_study
from tumorlab.results.result import marked
from tumorlab.settings.loading import with_changes
from tumorlab.settings.schema import Settings
from tumorlab.tracking.runs import Run
from tumorlab.tracking.trials import adopt_trials, log_best_trial, log_trial
from tumorlab.tuning.space import Space
from tumorlab.tuning.studies import Search
from tumorlab.tuning.trial import TrialResult, run_trial

# A stored study of dinov2 goes on with the views that its trials had.
_VIEWS_OF_FORMAT_1 = 4


class Study:
    def __init__(
        self,
        design: Design,
        arm: Arm,
        folds: list[Fold],
        label: str,
        space: Space,
        storage: RDBStorage,
    ) -> None:
        self._design, self._arm, self._folds, self._label = design, arm, folds, label
        settings = self._settings = design.settings
        if architecture_of(arm.model).views and settings.augmentation.views in (None, "auto"):
            begun = with_changes(settings, {"views": _VIEWS_OF_FORMAT_1})
            if self._name_for(begun) in optuna.get_all_study_names(storage):
                self._settings = begun
        self._name = self._name_for(self._settings)
        self._lock = FileLock(design.prepared.workspace.local("locks") / f"{self._name}.lock")
        with self._lock:
            self.search = Search(storage, self._name, space, settings.training.seed)

    def _name_for(self, settings: Settings) -> str:
        seen = [self._design.task(self._arm, fold, settings, None).identity for fold in self._folds]
        searched = settings.tuning.model_dump(include={"space", "prune"})
        return f"{self._label}-{digest(seen, searched)[:12]}"

    def run(self, session: Session, work: Path, parent: Run) -> None:
        design, tuning = self._design, self._design.settings.tuning
        marks, runner = design.prepared.marks, session.runner

        def checkpoints(trial: FrozenTrial) -> Path:
            return work / self._name / str(trial.number)

        def launch(trial: FrozenTrial, rivals: Any) -> Future[TrialResult]:
            settings = with_changes(self._settings, trial.params)
            tasks = [design.task(self._arm, f, settings, checkpoints(trial)) for f in self._folds]
            if not runner.shares_disk:
                tasks = [task.portable() for task in tasks]
            return runner.submit(run_trial, tasks, rivals)

        with self._lock, session.notify.step(f"Tuning {self._label}") as advance:
            before = len(self.search.finished())
            adopt_trials(parent, self._name, self.search.finished(), marks)
            trials = self.search.run(tuning.trials, launch, runner.slots, tuning.prune)
            for done, trial in enumerate(trials, start=1):
                shutil.rmtree(checkpoints(trial), ignore_errors=True)
                log_trial(parent, self._name, trial, marks)
                latest = f"{before + done} of {tuning.trials} trials, last loss {trial.value:.3f}"
                advance(done, tuning.trials - before, latest)

    def log_best(self, parent: Run, prefix: str) -> None:
        best = self.search.study.best_trial
        log_best_trial(parent, self._name, best, spelled(best.params), prefix)

    def write(self, folder: Path) -> dict[str, str]:
        """Write the trials, the plots and the best settings. Returns the study's table row."""
        study, title = self.search.study, marked(self._label, self._design.prepared.marks)
        trials = pd.DataFrame(
            {"trial": trial.number, "objective": trial.value}
            | trial.params
            | trial.user_attrs["result"]
            for trial in self.search.finished()
        )
        write_csv(folder / "trials.csv", trials)
        draw_study(study, folder, title)
        YAML().dump(
            {"models": without_folders(self._arm.model)} | study.best_params, folder / "best.yaml"
        )
        return {
            "Study": title,
            "Trials": ", ".join(f"{n} {ending}" for ending, n in Counter(trials.ending).items()),
            "Epochs": str(trials.epochs_trained.sum()),
            "Reproduction's loss": f"{trials.objective[0]:.3f}",
            "Best trial": str(study.best_trial.number),
            "Best loss": f"{study.best_value:.3f}",
            "Best settings": spelled(study.best_params),
        }


def spelled(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in params.items()
    )
