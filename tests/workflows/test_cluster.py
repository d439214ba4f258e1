import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import mlflow
import optuna
import pandas as pd
import pytest

from tests.running import runs_in, start, succeed, tiny, wait_for
from tests.servers import free_port, mlflow_server
from tests.whole import SMALL, write_whole_cohort

TRIALS = 10


@pytest.fixture(autouse=True)
def asked_for(request):
    if not request.config.getoption("--cluster"):
        pytest.skip("starts Ray and PostgreSQL; give --cluster")


@pytest.fixture
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(found).resolve().parent, free_port()
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=tumorlab", "--auth=trust", "--no-sync")
        call("pg_ctl", "start", "--wait", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://tumorlab@127.0.0.1:{port}/postgres"
        call("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def ray_on_loopback_only(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Without this file, a head node asks cloud metadata addresses where it runs, whatever is set.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")


@pytest.fixture
def cluster(tmp_path, ray_on_loopback_only):
    """Two nodes' address, and each node's own folder."""
    # `ray start` joins a second node only through the machine's outward address.
    from ray.cluster_utils import Cluster

    nodes, folders = Cluster(), [tmp_path / "head", tmp_path / "worker"]
    try:
        for folder in folders:
            folder.mkdir()
            with contextlib.chdir(folder):
                nodes.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1")
        assert nodes.address.startswith("127.0.0.1:")
        yield nodes.address, folders
    finally:
        nodes.shutdown()


def test_no_trial_is_lost_or_counted_twice_across_a_kill(cohort, cluster, postgres, tmp_path):
    (address, node_folders), port = cluster, free_port()
    variables = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    command = ["tune", "train", *tiny(cohort, 6), "--model", "orbital-cnn", "--trials", TRIALS]
    command += ["--ray", address, "--storage", postgres]
    storage = optuna.storages.RDBStorage(postgres)

    def trials():
        studies = storage.get_all_studies()
        return storage.get_all_trials(studies[0]._study_id) if studies else []

    with mlflow_server(tmp_path, port):
        process = start("tumorlab", *command, **variables)
        wait_for(lambda: len(trials()) >= 4, process)
        process.kill()
        process.communicate()
        before = trials()
        assert any(not trial.state.is_finished() for trial in before)
        succeed("tumorlab", *command, **variables)
        runs = runs_in(mlflow.MlflowClient(variables["MLFLOW_TRACKING_URI"]))

    after = trials()
    assert [trial.state.name in ("COMPLETE", "PRUNED") for trial in after] == [True] * TRIALS
    assert [trial.params for trial in after[: len(before)]] == [trial.params for trial in before]
    logged = [each for each in runs if "trial" in each.data.params]
    assert sorted((int(r.data.params["trial"]), r.data.metrics["objective"]) for r in logged) == [
        (trial.number, trial.value) for trial in after
    ]
    assert "RUNNING" not in {each.info.status for each in runs}
    # Training makes a local folder wherever it runs.
    assert all((folder / ".tumorlab").is_dir() for folder in node_folders)


def test_whole_scans_give_the_same_result_on_the_cluster(cluster):
    command = ["train", "--data", write_whole_cohort(Path("data"), 12), *SMALL]
    succeed("tumorlab", *command, "--ray", cluster[0], "--out", "there")
    # Ray gives a node of one core one thread, and NumPy's rounding depends on that number.
    succeed("tumorlab", *command, "--out", "here", OMP_NUM_THREADS="1")
    there, here = (pd.read_csv(f"{out}/dinov2/predictions.csv") for out in ("there", "here"))
    pd.testing.assert_frame_equal(there, here, atol=1e-6)
    assert any((folder / ".tumorlab/features").is_dir() for folder in cluster[1])
