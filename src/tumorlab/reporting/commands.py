"""The command that repeats a run, from its real settings."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tumorlab.common.errors import InputError
from tumorlab.datasets.sources import NAMES
from tumorlab.models.own import without_folders
from tumorlab.settings.loading import load_settings
from tumorlab.settings.schema import Settings

OWN_DATA, OWN_TABLE = "YOUR_COHORT", "YOUR_TABLE"
_OPTIONS = {
    f"data.{name}": f"--{name.replace('_', '-')}"
    for name in ("target", "positive", "covariates", "hold_out", "cohort_name")
}


def evaluate_command(settings: Settings, *, other_hospital: bool) -> str:
    source = settings.data.source if settings.data.source in NAMES else OWN_DATA
    words = ["tumorlab", "evaluate", "MODEL", "--data", source, *_own_table(settings)]
    if other_hospital:
        words.append("--other-hospital")
    changed = _changes(settings.flat(), _plain(settings, "train", {"data.source": source}))
    used = {k: v for k, v in changed.items() if k.startswith(("data.", "evaluation.prevalence"))}
    used.pop("data.covariates", None)  # the model names its own
    return shlex.join([*words, *_assignments(used)])


def repeat_command(settings: Settings, model: str, *, tune: bool = False) -> str:
    """Names what differs from the packaged params.yaml or the workspace's, so that it holds in
    either. A user's path could name a patient."""
    source = settings.data.source if settings.data.source in NAMES else OWN_DATA
    given = {"data.source": source, "protocol": settings.protocol, "training.models": model}
    built_in = settings.experiment in ("orbital", "brain", "train")
    experiment = settings.experiment if built_in else "train"
    words = ["tumorlab", "tune", experiment] if tune else ["tumorlab", experiment]
    words += ["--data", source, *_own_table(settings), "--model", without_folders(model)]
    protocols = {each["protocol"] for each in _plain(settings, experiment, {})}
    if protocols != {settings.protocol}:
        words += ["--protocol", settings.protocol]
    if settings.quick:
        words.append("--quick")
    used = settings.flat() | (settings.tuning.model_dump() if tune else {})
    changed = _changes(used, _plain(settings, experiment, given, tune=tune))
    return shlex.join([*words, *_assignments(changed)])


def _own_table(settings: Settings) -> list[str]:
    return ["--labels", OWN_TABLE] if settings.data.labels else []


def _plain(
    settings: Settings, experiment: str, given: Mapping[str, Any], *, tune: bool = False
) -> list[dict[str, Any]]:
    """What a command would use unasked: in a new workspace, and in this one."""
    plain = []
    for own in ({}, settings.own_params):
        # A workspace's own values may be valid only together with the run's options.
        with suppress(InputError):
            loaded = load_settings(experiment, given, own, quick=settings.quick)
            of_a_study = loaded.tuning.model_dump() | {"split.folds": 1} if tune else {}
            plain.append(loaded.flat() | of_a_study)
    return plain


def _changes(used: Mapping[str, Any], plain: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in used.items()
        if key not in ("data.source", "data.labels", "training.models")
        and any(value != each[key] for each in plain)
    }


def _assignments(changes: Mapping[str, Any]) -> list[str]:
    words = []
    for key, value in changes.items():
        if key in _OPTIONS and value:
            words += [_OPTIONS[key], value if isinstance(value, str) else ",".join(value)]
        else:
            words += ["--set", f"{key}={json.dumps(value)}"]
    return words
