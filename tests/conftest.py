import contextlib
import os

import hypothesis
import pytest

from tests.running import REPOSITORY, STORE_VARIABLES, run, tiny, write_cohort
from tumorlab.common.surroundings import set_up_process

set_up_process()
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="also start Ray and PostgreSQL")
    parser.addoption("--slow", action="store_true", help="also run the tests that take longest")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("takes long; give --slow")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/development.md describes."""
    folder = os.environ.get("TUMORLAB_TEST_DATA")
    if not folder:
        pytest.skip("TUMORLAB_TEST_DATA does not name a folder of real data")
    return (REPOSITORY / folder).resolve()


@pytest.fixture(autouse=True)
def own_workspace(tmp_path, monkeypatch):
    """No test reads or writes the developer's runs, caches or settings."""
    monkeypatch.chdir(tmp_path)
    for name in STORE_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, cohort):
    """A workspace in which two models were cross-validated on `cohort`, with results in out/."""
    workspace = tmp_path_factory.mktemp("trained")
    with contextlib.chdir(workspace):
        models = ["--model", "orbital-cnn,resnet50", "--folds", "2", "--out", "out"]
        assert run("brain", *tiny(cohort, epochs=4), *models) == 0
    return workspace
