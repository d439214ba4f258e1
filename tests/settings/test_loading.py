from pathlib import Path

import pytest

from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace
from tumorlab.settings.loading import (
    departures,
    load_settings,
    load_tuning_settings,
    own_params,
    parse_assignments,
)

REAL = {"source": "somewhere"}


@pytest.mark.parametrize("experiment", ["orbital", "brain"])
def test_the_paper_protocol_departs_in_nothing_and_is_leaky(experiment):
    settings = load_settings(experiment, REAL | {"protocol": "paper"})
    assert departures(settings) == {}
    assert settings.leaky


def test_the_default_is_five_strict_folds():
    settings = load_settings("orbital", REAL)
    assert (settings.split.by, settings.split.folds, settings.leaky) == ("group", 5, False)
    assert departures(settings)["training.learning_rate"] == (0.01, 0.001)


def test_class_filters_on_test_images_are_a_leak_even_when_split_by_group():
    assert load_settings("orbital", {"protocol": "paper", "by": "group"}).leaky
    assert not load_settings("brain", {"protocol": "paper", "by": "group"}).leaky


def test_a_plain_value_in_the_workspace_wins_over_the_demo_and_the_protocol():
    assert load_settings("orbital").training.epochs == 10
    Path("params.yaml").write_text("orbital: {training: {epochs: 3, learning_rate: 1e-4}}")
    own = own_params(Workspace.find())
    training = load_settings("orbital", {"protocol": "paper"}, own).training
    assert (training.epochs, training.learning_rate) == (3, 0.0001)
    assert load_settings("orbital", {"epochs": 4}, own, quick=True).training.epochs == 4


def test_a_third_experiment_is_one_entry():
    Path("params.yaml").write_text("liver: {training: {models: [vgg16]}}")
    assert load_settings("liver", {}, own_params(Workspace.find())).training.models == ("vgg16",)


def test_assignments_may_share_a_string_and_hold_spaces():
    assert parse_assignments(["a=1 b.c=[1, 2] d=two words", "e=1e-3"]) == {
        "a": 1,
        "b.c": [1, 2],
        "d": "two words",
        "e": 0.001,
    }


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epoch": 3}, "Did you mean training.epochs"),
        ({"dropout": 1}, "training.dropout is 1: .* less than 1"),
        ({"learning_rate": float("nan")}, "training.learning_rate"),
        ({"region": "0.5,0,0.2,1"}, "left < right"),
        ({"repeats": 2, "folds": 1}, "at least 2 folds"),
    ],
)
def test_bad_settings_name_the_key_and_the_rule(overrides, message):
    with pytest.raises(InputError, match=message):
        load_settings("brain", overrides)


def test_a_study_has_one_split_and_keeps_to_stated_epochs():
    settings = load_tuning_settings("orbital", REAL | {"epochs": 20}, quick=False)
    assert (settings.split.folds, settings.tuning.space["epochs"].high) == (1, 20)
