"""The `dvc` entry of params.yaml: what `dvc repro` runs."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError

from tumorlab.common.errors import InputError
from tumorlab.settings.loading import load_settings
from tumorlab.settings.schema import Section, Settings

# The results of an experiment with such a name would lie where the pipeline keeps its own.
_RESERVED = {"comparison", "outside", "tuning"}


class Outside(Section):
    """Besides `other_hospital`, it holds settings of `data`."""

    model_config = ConfigDict(extra="allow")

    source: str
    other_hospital: bool = False


class Pipeline(Section):
    experiments: tuple[str, ...]
    outside: dict[str, Outside]


def read_pipeline(params: Mapping[str, Any]) -> Pipeline:
    try:
        pipeline = Pipeline.model_validate(params.get("dvc"))
    except ValidationError as error:
        raise InputError(
            "`dvc` in params.yaml must hold `experiments: [NAME]` and `outside: {}`, or "
            "`outside: {NAME: {source: FOLDER}}`."
        ) from error
    if unlisted := set(pipeline.outside) - set(pipeline.experiments):
        raise InputError(f"dvc.outside names {min(unlisted)}, which is not in dvc.experiments.")
    if reserved := _RESERVED.intersection(pipeline.experiments):
        raise InputError(f"DVC keeps other results in results/{min(reserved)}. Rename that entry.")
    return pipeline


def outside_settings(settings: Settings, outside: Outside) -> Settings:
    """Slices and segments are chosen as in training. So is the target, from a table of its own."""
    given = outside.model_dump(exclude={"other_hospital"})
    kept = {"slices", "segment", "target"} if given.get("labels") else {"slices", "segment"}
    data = settings.data.model_dump(include=kept) | given
    prevalence = {"prevalence": settings.evaluation.prevalence}
    return load_settings("train", {"data": data} | prevalence, settings.own_params)
