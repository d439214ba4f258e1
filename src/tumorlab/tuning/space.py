"""The search space of params.yaml as Optuna's distributions."""

from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, create_trial

from tumorlab.common.errors import InputError
from tumorlab.models.own import is_own
from tumorlab.settings.loading import as_published, full_key, with_changes
from tumorlab.settings.schema import Range, Settings

# The others would change the data, the split or the meaning of the validation loss.
_TUNABLE = (
    "training.learning_rate", "training.dropout", "training.epochs", "training.batch_size",
    "training.adam_epsilon", "training.trainable_blocks", "training.patience", "training.keep",
    "augmentation.",
)  # fmt: skip


class Space:
    """Parameters are named by the last word of their setting, such as `dropout`."""

    def __init__(self, settings: Settings) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        self._settings = settings
        self._first = [settings, as_published(settings)] if settings.published else [settings]
        for key, span in settings.tuning.space.items():
            full = full_key(key, settings.flat(), settings.experiment)
            if not full.startswith(_TUNABLE):
                allowed = ", ".join(_TUNABLE)
                raise InputError(f"{full} cannot be in tuning.space. Choose from {allowed}*.")
            # A user's own network brings its own dropout.
            if full == "training.dropout" and all(map(is_own, settings.training.models)):
                continue
            self.distributions[full.rpartition(".")[2]] = self._distribution(full, span)

    def first_trials(self) -> list[dict[str, Any]]:
        """The run's own settings, then the paper's where they differ."""
        own, paper = self._values_in(self._first[0]), self._values_in(self._first[-1])
        if isinstance(epochs := self.distributions.get("epochs"), IntDistribution):
            paper = paper | {"epochs": min(paper["epochs"], max(epochs.high, own["epochs"]))}
        return [own] if paper == own else [own, paper]

    def widened(self) -> dict[str, BaseDistribution]:
        """For storing trials: the distributions, stretched to hold the first trials too."""
        first = self.first_trials()
        return {
            name: _widened(distribution, [params[name] for params in first])
            for name, distribution in self.distributions.items()
        }

    def restricted(self, trial: FrozenTrial) -> FrozenTrial:
        """For sampling: the trial with only those of its values that lie in the space."""
        params = {
            name: value
            for name, value in trial.params.items()
            if _widened(self.distributions[name], [value]) == self.distributions[name]
        }
        return create_trial(
            state=trial.state,
            value=trial.value,
            params=params,
            distributions={name: self.distributions[name] for name in params},
            intermediate_values=trial.intermediate_values,
        )

    def _values_in(self, settings: Settings) -> dict[str, Any]:
        values = {key.rpartition(".")[2]: value for key, value in settings.flat().items()}
        return {name: values[name] for name in self.distributions}

    def _distribution(self, key: str, span: Range | list[Any]) -> BaseDistribution:
        ends = [span.low, span.high] if isinstance(span, Range) else span
        try:
            checked = [with_changes(self._settings, {key: end}).flat()[key] for end in ends]
        except InputError as error:
            raise InputError(f"tuning.space goes outside what {key} allows. {error}") from error
        if not isinstance(span, Range):
            return CategoricalDistribution(list(dict.fromkeys(checked)))
        first = [each.flat()[key] for each in self._first]
        if any(
            value is None or isinstance(value, bool) or (span.log and not value) for value in first
        ):
            raise InputError(
                f"In tuning.space, the range of {key} cannot hold the run's or the paper's own "
                f"value ({first}). Give a list of values, or a range without log."
            )
        kind = IntDistribution if isinstance(checked[0], int) else FloatDistribution
        return kind(checked[0], checked[1], log=span.log)


def _widened(distribution: Any, values: list[Any]) -> BaseDistribution:
    if isinstance(distribution, CategoricalDistribution):
        return CategoricalDistribution(list(dict.fromkeys([*distribution.choices, *values])))
    ends = [distribution.low, distribution.high, *values]
    return type(distribution)(min(ends), max(ends), log=distribution.log)
