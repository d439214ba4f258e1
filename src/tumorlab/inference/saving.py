"""A classifier as a folder: model.json, and weights in safetensors or ONNX files."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tumorlab.common.errors import InputError
from tumorlab.common.files import read_json, write_json
from tumorlab.common.version import __version__
from tumorlab.evaluation.calibration import Calibration
from tumorlab.inference.classifier import Classifier, Member, ModelFacts
from tumorlab.inference.clinical import Clinical
from tumorlab.inference.combined import Combined
from tumorlab.inference.scope import Scope
from tumorlab.inputs.stack import Layout
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.converted import Converted
from tumorlab.models.network import assign_weights, weights_of
from tumorlab.models.own import OwnModel
from tumorlab.models.own_network import fill
from tumorlab.models.precision import choose_precision
from tumorlab.models.registry import build_network
from tumorlab.reading.appearance import BRIGHT_BORDER, COLOURFUL
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.settings.schema import Preprocessing

FORMAT = 2
DESCRIPTION_FILE = "model.json"
_COMBINED_FILE = "combined.json"
_OWN_CODE = "own"
_CONVERTED_TRUNK = "trunk.onnx"


def save_classifier(classifier: Classifier, folder: Path) -> None:
    folder.mkdir(parents=True)
    for blueprint, network in classifier.networks.items():
        if isinstance(network.trunk, Converted):
            (folder / _CONVERTED_TRUNK).write_bytes(network.trunk.content)
        elif network.trunk is not None:
            file = folder / _trunk_file(blueprint, classifier.blueprint)
            file.write_bytes(save(weights_of(network.trunk)))
    members = []
    for number, member in enumerate(classifier.members, start=1):
        (folder / f"top-{number}.safetensors").write_bytes(save(dict(member.weights)))
        members.append(
            {
                "trainable_blocks": member.blueprint.trainable_blocks,
                "calibration": asdict(member.calibration),
                "held_out": sorted(member.held_out),
                "clinical": member.clinical and member.clinical.model_dump(),
            }
        )
    description: dict[str, Any] = {
        "format": FORMAT,
        "tumorlab": __version__,
        "blueprint": replace(classifier.blueprint, own=None).described(),
        "preprocessing": classifier.preprocessing.model_dump(),
        "classes": classifier.classes,
        "scope": asdict(classifier.scope),
        "layout": classifier.layout and asdict(classifier.layout),
        "lesion_free": classifier.lesion_free,
        "members": members,
        "about": classifier.about.model_dump(),
    }
    if classifier.blueprint.own:
        description["own"] = _save_own(classifier.blueprint.own, folder)
    write_json(folder / DESCRIPTION_FILE, description)


def save_combined(parts: Mapping[str, Path], folder: Path) -> None:
    """From each sequence's saved classifier."""
    for number, source in enumerate(parts.values(), start=1):
        shutil.copytree(source, folder / f"part-{number}")
    description = {"format": FORMAT, "tumorlab": __version__, "sequences": list(parts)}
    write_json(folder / _COMBINED_FILE, description)


def load_model(folder: Path) -> Classifier | Combined:
    if not (folder / _COMBINED_FILE).exists():
        return load_classifier(folder)
    sequences = enumerate(read_json(folder / _COMBINED_FILE)["sequences"], start=1)
    return Combined({name: load_classifier(folder / f"part-{n}") for n, name in sequences})


def load_classifier(folder: Path) -> Classifier:
    try:
        saved = read_json(folder / DESCRIPTION_FILE)
        if saved["format"] <= FORMAT:
            return _built(folder, _from_format_1(saved) if saved["format"] == 1 else saved)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error}). Copy its whole folder again."
        ) from error
    raise InputError(f"{folder} was saved by tumorlab {saved['tumorlab']}. Upgrade to use it.")


def _built(folder: Path, saved: dict[str, Any]) -> Classifier:
    first = Blueprint(**saved["blueprint"])
    if "own" in saved:
        first = replace(first, own=_load_own(saved["own"], folder))
    if first.precision == "bfloat16":
        # Without its instructions, float32 gives the same within bfloat16's rounding.
        first = replace(first, precision=choose_precision("auto"))
    members = [
        Member(
            replace(first, trainable_blocks=member["trainable_blocks"]),
            load_file(folder / f"top-{number}.safetensors"),
            Calibration(**member["calibration"]),
            frozenset(member["held_out"]),
            Clinical(**member["clinical"]) if member.get("clinical") else None,
        )
        for number, member in enumerate(saved["members"], start=1)
    ]
    networks = {}
    for blueprint in dict.fromkeys(member.blueprint for member in members):
        network = networks[blueprint] = build_network(blueprint, pretrained=False)
        if isinstance(network.trunk, Converted):
            network.trunk.fill((folder / _CONVERTED_TRUNK).read_bytes())
        elif network.trunk is not None:
            assign_weights(network.trunk, load_file(folder / _trunk_file(blueprint, first)))
        if network.own is not None:
            fill(network.own, [members[0].weights[name] for name in network.variables])
    scope = TypeAdapter(Scope).validate_python(saved["scope"])
    preprocessing, classes = Preprocessing(**saved["preprocessing"]), tuple(saved["classes"])
    layout = saved["layout"] and TypeAdapter(Layout).validate_python(saved["layout"])
    about = ModelFacts(**saved["about"])
    return Classifier(
        networks, preprocessing, classes, members, scope, about, layout, saved["lesion_free"]
    )


def _save_own(own: OwnModel, folder: Path) -> dict[str, Any]:
    """The user's code is kept only if Keras's own layers do not describe the model."""
    sources = own.sources if own.needs_sources else ()
    for module, text in sources:
        (folder / _OWN_CODE).mkdir(exist_ok=True)
        (folder / _OWN_CODE / f"{module}.py").write_text(text, encoding="utf-8")
    return {
        "function": own.function,
        "modules": [name for name, _ in sources],
        "config": own.config,
    }


def _load_own(saved: dict[str, Any], folder: Path) -> OwnModel:
    files = [folder / _OWN_CODE / f"{Path(module).name}.py" for module in saved["modules"]]
    sources = tuple((file.stem, file.read_text(encoding="utf-8")) for file in files)
    return OwnModel(saved["function"], sources, saved["config"], needs_sources=bool(sources))


def _trunk_file(blueprint: Blueprint, first: Blueprint) -> str:
    if blueprint == first:
        return "trunk.safetensors"
    return f"trunk-{blueprint.trainable_blocks}.safetensors"


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It does not say what its images looked like, so signs that cohorts can have are let pass."""
    blocks = {"trainable_blocks": saved["blueprint"]["trainable_blocks"]}
    usual = [BRIGHT_BORDER, COLOURFUL] if saved["blueprint"]["channels"] == 3 else [BRIGHT_BORDER]
    sequence = sequence_in_name(saved["about"]["sequence"])
    return saved | {
        "members": [member | blocks for member in saved["members"]],
        "scope": {"sequence": sequence, "named_only": True, "usual_signs": usual},
        "layout": None,
        "lesion_free": None,
    }
