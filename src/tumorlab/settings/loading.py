"""From params.yaml and the command line to `Settings`."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from tumorlab.common.errors import InputError, listing
from tumorlab.common.workspace import Workspace
from tumorlab.settings.schema import BESIDE_THE_RUN, Range, Settings

_CASES = {"default", "paper", "demo"}
_SECTIONS = {"data", "pool", "split", "augmentation", "training", "evaluation", "tuning"}
_NOT_EXPERIMENTS = {"defaults", "quick", "dvc"}


def own_params(workspace: Workspace) -> dict[str, Any]:
    file = workspace.project / "params.yaml"
    return read_yaml(file) if file.is_file() else {}


def own_experiments(own: Mapping[str, Any]) -> set[str]:
    return set(own) - set(_packaged())


def load_settings(
    experiment: str,
    overrides: Mapping[str, Any] | None = None,
    own: Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
) -> Settings:
    """Later wins: the packaged params.yaml, the workspace's `own`, `quick`, then `overrides`.

    A key of `overrides` is `training.epochs`, or `epochs`, or `orbital.training.epochs`. They may
    also be nested, as in params.yaml.
    """
    layers = [_packaged(), own or {}]
    names = _experiments(layers)
    if experiment not in names:
        raise InputError(f"Unknown experiment {experiment!r}. Choose one of {', '.join(names)}.")
    values = _flatten(layers[0]["defaults"], "defaults")
    entries = [_flatten(layer.get(experiment) or {}, experiment) for layer in layers]
    base = entries[-1].pop("based_on", None)
    if base not in (None, *_experiments(layers[:1])):
        raise InputError(f"{experiment}.based_on is {base!r}, but must be orbital, brain or train.")
    for layer, entry in zip(layers, entries, strict=True):
        shared = [_flatten(layer.get(name) or {}, name) for name in ("defaults", base) if name]
        for each in shared:
            each.pop("published", None)  # what is based on a paper is not that paper
        for each in (*shared, entry):
            values |= _with_full_keys(each, values, experiment)
    if quick:
        oversamples = values["pool.per_class"] != "none"
        for layer in layers:
            values |= _with_full_keys(layer.get("quick") or {}, values, experiment)
        if not oversamples:
            values["pool.per_class"] = "none"
    given = _unnested(overrides or {}, experiment, names, quick)
    values |= _with_full_keys(given, values, experiment)
    cases = [str(values["protocol"]), "default"]
    if values["data.source"] == "demo":
        cases.insert(0, "demo")
    chosen = {key: _choose(key, value, cases) for key, value in values.items()}
    return _validate({"experiment": experiment, "quick": quick, "own_params": own or {}} | chosen)


def load_tuning_settings(
    experiment: str,
    overrides: Mapping[str, Any],
    own: Mapping[str, Any] | None = None,
    *,
    quick: bool,
) -> Settings:
    """A study has one split by default, and no trial passes a stated number of epochs."""
    overrides = _unnested(overrides, experiment, _experiments([_packaged(), own or {}]), quick)
    settings = load_settings(experiment, later_wins({"folds": 1}, overrides), own, quick=quick)
    space, most = dict(settings.tuning.space), settings.training.epochs
    stated = any(key.rpartition(".")[2] == "epochs" for key in overrides)
    if stated or quick or settings.data.source == "demo":
        for key, span in space.items():
            if key.rpartition(".")[2] == "epochs" and isinstance(span, Range):
                space[key] = Range(low=min(span.low, most), high=min(span.high, most), log=span.log)
    return settings.model_copy(
        update={"tuning": settings.tuning.model_copy(update={"space": space})}
    )


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    values = settings.model_dump(include=BESIDE_THE_RUN) | settings.flat()
    return _validate(values | _with_full_keys(changes, settings.flat(), settings.experiment))


def later_wins(*overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merged so that later keys also come later, since one setting has several spellings."""
    merged: dict[str, Any] = {}
    for each in overrides:
        merged = {key: value for key, value in merged.items() if key not in each} | dict(each)
    return merged


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` words, of which one string may hold several. Values are YAML."""
    changes = {}
    for text in assignments:
        try:
            for assignment in re.split(r"\s+(?=[\w.-]+=)", text.strip()):
                key, value = assignment.split("=", 1)
                changes[key] = YAML(typ="safe").load(value)
        except (ValueError, YAMLError) as error:
            raise InputError(
                f"Cannot read --set {text!r}. Write key=value, such as batch_size=16."
            ) from error
    return changes


def as_published(settings: Settings) -> Settings:
    """The settings of this experiment's paper, which no edit to a workspace changes."""
    packaged = _packaged().get(settings.experiment, {}).get("published")
    own = settings.published.settings if settings.published else {}
    stated = {"protocol": "paper", "data.source": "", **(packaged["settings"] if packaged else own)}
    return load_settings(settings.experiment, stated, None if packaged else settings.own_params)


def departures(settings: Settings) -> dict[str, tuple[Any, Any]]:
    """The settings in which a run differs from its paper, as key: (the paper's, this run's)."""
    if settings.published is None:
        return {}
    paper = as_published(settings).flat()
    not_method = {"protocol", "training.models", "training.seed", "training.precision"}
    if paper["pool.per_class"] == settings.pool.per_class == "none":
        not_method |= {"pool.filter_choice", "split.copies_in"}
    return {
        key: (paper[key], value)
        for key, value in settings.flat().items()
        if value != paper[key] and key not in not_method and not key.startswith("data.")
    }


def full_key(key: str, known: Iterable[str], experiment: str) -> str:
    known = list(known)
    key = key.replace("-", "_")
    for spelling in (key, key.removeprefix(f"{experiment}."), key.removeprefix("defaults.")):
        for full in known:
            if spelling in (full, full.rpartition(".")[2]):
                return full
    by_last_word = {full.rpartition(".")[2]: full for full in known}
    near = difflib.get_close_matches(key.rpartition(".")[2], by_last_word, n=1)
    hint = f"Did you mean {by_last_word[near[0]]}?" if near else "params.yaml lists them all."
    raise InputError(f"Unknown setting {key!r}. {hint}")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe").load(path) or {}
    except (OSError, YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


@cache
def _packaged() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("params.yaml"))


def _experiments(layers: Iterable[Mapping[str, Any]]) -> list[str]:
    return sorted({name for layer in layers for name in layer} - _NOT_EXPERIMENTS)


def _unnested(
    overrides: Mapping[str, Any], experiment: str, experiments: Iterable[str], quick: bool
) -> dict[str, Any]:
    """Dotted keys from params.yaml's layout, of which other experiments' entries do not count."""
    applying = ["defaults", experiment, "quick"] if quick else ["defaults", experiment]
    nested = [_flatten(overrides[name], name) for name in applying if overrides.get(name)]
    entries = {*experiments, *_NOT_EXPERIMENTS}
    rest = {key: value for key, value in overrides.items() if key not in entries}
    return later_wins(*nested, _flatten(rest, "the settings"))


def _flatten(entry: Any, name: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise InputError(f"`{name}` in params.yaml must hold settings, not {entry!r}.")
    values: dict[str, Any] = {}
    for section, content in entry.items():
        if isinstance(content, dict) and section in _SECTIONS:
            values |= {f"{section}.{key}": value for key, value in content.items()}
        else:
            values[section] = content
    return values


def _with_full_keys(
    values: Mapping[str, Any], known: Iterable[str], experiment: str
) -> dict[str, Any]:
    return {full_key(str(key), known, experiment): value for key, value in values.items()}


def _choose(key: str, value: Any, cases: list[str]) -> Any:
    if not (isinstance(value, dict) and value and set(value) <= _CASES):
        return value
    if "default" not in value:
        raise InputError(f"Setting {key} needs a `default` beside {', '.join(value)}.")
    return next(value[case] for case in cases if case in value)


def _validate(values: Mapping[str, Any]) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        rules: dict[str, list[str]] = {}
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"][:2]))
            rules.setdefault(key, []).append(problem["msg"].removeprefix("Value error, "))
        given = {key: f"{key} is {value!r}" for key, value in values.items()}
        problems = [
            f"{given.get(key, key)}: {', or '.join(dict.fromkeys(messages))}"
            for key, messages in rules.items()
        ]
        raise InputError(
            f"Bad settings; correct them in params.yaml or on the command line:{listing(problems)}"
        ) from error
