"""A study in its database. Only the command writes there, so each trial is counted once."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState, create_trial
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from tumorlab.common.errors import InputError
from tumorlab.common.files import replacing
from tumorlab.common.seeds import seed_of
from tumorlab.common.surroundings import hush
from tumorlab.common.workspace import Workspace, sqlite_uri
from tumorlab.tuning.space import Space
from tumorlab.tuning.trial import TrialResult

_RANDOM_TRIALS = 6
_CONNECT_SECONDS = 3

# Starts a trial, given the curves against which it may be pruned.
Launch = Callable[[FrozenTrial, list[dict[int, float]] | None], Future[TrialResult]]


def open_storage(url: str | None, workspace: Workspace) -> RDBStorage:
    hush("optuna")
    database = workspace.root / "optuna.db"
    try:
        with FileLock(workspace.local("locks") / "studies.lock"):
            if url is None and not database.exists():
                with replacing(database) as draft:
                    RDBStorage(sqlite_uri(draft)).engine.dispose()
            url = url or sqlite_uri(database)
            timeout = {"connect_timeout": _CONNECT_SECONDS}
            local = make_url(url).get_backend_name() == "sqlite"
            return RDBStorage(url, {"connect_args": {"timeout": 60} if local else timeout})
    except (SQLAlchemyError, ImportError, ValueError, RuntimeError) as error:
        cause = str(getattr(error, "orig", None) or error.__cause__ or error).partition("\n")[0]
        raise InputError(
            f"Cannot open the studies' database: {cause}\nGive --storage a URL such as "
            "postgresql://USER@HOST/DATABASE (its driver comes with the `cluster` extra), or leave "
            "it out to use optuna.db."
        ) from error


class Search:
    def __init__(self, storage: RDBStorage, name: str, space: Space, seed: int) -> None:
        self.study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        self._storage = storage
        self._space = space
        self._seed = seed

    def finished(self) -> list[FrozenTrial]:
        return self.study.get_trials(False, (TrialState.COMPLETE, TrialState.PRUNED))

    def run(self, trials: int, launch: Launch, slots: int, prune: bool) -> Iterator[FrozenTrial]:
        """Bring the study to `trials`, yielding each as it ends. Interrupted ones go on first."""
        waiting = self.study.get_trials(False, (TrialState.RUNNING,))
        running: dict[Future[TrialResult], FrozenTrial] = {}
        while True:
            while len(running) < slots and (waiting or len(self.study.get_trials(False)) < trials):
                trial = waiting.pop(0) if waiting else self._ask()
                complete = self.study.get_trials(False, (TrialState.COMPLETE,))
                rivals = [each.intermediate_values for each in complete]
                # The first trial is the reproduction, which the winner must beat in full.
                running[launch(trial, rivals if prune and trial.number else None)] = trial
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield self._tell(running.pop(future), future.result())

    def _ask(self) -> FrozenTrial:
        """Parameters depend only on the earlier trials and the number, and are stored at once."""
        earlier = self.study.get_trials(False)
        first = self._space.first_trials()
        params = first[len(earlier)] if len(earlier) < len(first) else self._sample(earlier)
        distributions = self._space.widened()
        self.study.add_trial(
            create_trial(state=TrialState.RUNNING, params=params, distributions=distributions)
        )
        return self.study.get_trials(False)[-1]

    def _sample(self, earlier: list[FrozenTrial]) -> dict[str, Any]:
        seed = seed_of("sampler", self._seed, len(earlier)) % 2**32
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, multivariate=False, seed=seed
        )
        scratch = optuna.create_study(sampler=sampler)
        scratch.add_trials(map(self._space.restricted, earlier))
        return scratch.ask(self._space.distributions).params

    def _tell(self, trial: FrozenTrial, result: TrialResult) -> FrozenTrial:
        study_id = self._storage.get_study_id_from_name(self.study.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        for step, value in result.curve.items():
            self._storage.set_trial_intermediate_value(trial_id, step, value)
        facts = {name: value for name, value in vars(result).items() if name != "curve"}
        self._storage.set_trial_user_attr(trial_id, "result", facts)
        state = TrialState.COMPLETE if result.ending == "complete" else TrialState.PRUNED
        self._storage.set_trial_state_values(trial_id, state, [result.value])
        return self._storage.get_trial(trial_id)
