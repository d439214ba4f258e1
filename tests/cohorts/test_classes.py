import pytest

from tumorlab.cohorts.classes import check_positive_is_known, settle_classes
from tumorlab.common.errors import InputError


@pytest.mark.parametrize(
    "pair",
    [
        "normal/tumor",
        "normal/abnormal",
        "no/yes",
        "0/1",
        "false/true",
        "benign/malignant",
        "no_tumor/tumor",
        "non-tumour/tumour",
        "tumor-free/tumor",
        "healthy/brain tumor",
        "healthy/glioma",
        "notumor/pituitary",
        "controls/cases",
        "normal/graves",
        "no stroke/stroke",
        "negative/positive",
    ],
)
def test_the_disease_is_positive(pair):
    names = pair.split("/")
    for labels in (names, names[::-1], [name.upper() for name in names]):
        assert settle_classes(labels, None, None)[0] == tuple(names)


@pytest.mark.parametrize("pair", ["a/b", "glioma/meningioma", "1/2", "healthy/normal"])
def test_names_that_do_not_tell_need_the_setting(pair):
    first, second = pair.split("/")
    with pytest.raises(InputError, match="--positive"):
        check_positive_is_known(settle_classes([first, second], None, None)[0], None)
    assert settle_classes([first, second], first.upper(), None)[0] == (second, first)


def test_the_positive_class_must_exist():
    with pytest.raises(InputError, match="one of: no, yes"):
        settle_classes(["yes", "no"], "tumor", None)


def test_more_classes_are_sorted():
    assert settle_classes(["2.0", "0", "1", "2"], None, None)[0] == ("0", "1", "2")


def test_a_models_classes_hold():
    model = ("normal", "tumor")
    assert settle_classes(["Tumour"], None, model) == (model, {"Tumour": "tumor"})
    assert settle_classes(["yes", "no"], None, model)[1] == {"yes": "tumor", "no": "normal"}
    with pytest.raises(InputError, match="but not 'benign'"):
        settle_classes(["benign"], None, model)
