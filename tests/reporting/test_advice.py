import pytest

from tumorlab.reporting.advice import with_advice
from tumorlab.reporting.pages import _prose


@pytest.mark.parametrize(
    ("where", "useless"),
    [
        ("", True),
        (" in 5 of 5 folds", True),
        (" in 1 of 5 folds", False),
        (" in 1 of 10 folds", False),
    ],
)
def test_only_a_model_that_collapsed_in_every_fold_is_called_useless(where, useless):
    caveat = with_advice(f"Collapsed: dinov2 gives one answer for every test case{where}.")
    assert caveat.advice.startswith("Do not use") == useless


def test_commands_and_options_are_set_as_code():
    assert _prose("Try `a --b`, or --hold-out. A--b <i>") == (
        "Try <code>a --b</code>, or <code>--hold-out</code>. A--b &lt;i&gt;"
    )
