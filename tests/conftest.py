import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/development.md describes."""
    folder = os.environ.get("TUMORLAB_TEST_DATA")
    if not folder:
        pytest.skip("TUMORLAB_TEST_DATA does not name a folder of real data")
    return REPOSITORY / folder


@pytest.fixture(autouse=True)
def own_workspace(tmp_path, monkeypatch):
    """No test reads or writes the developer's runs, caches or settings."""
    monkeypatch.chdir(tmp_path)
    for name in ("DVC_ROOT", "MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)
