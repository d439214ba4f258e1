import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import mlflow
import optuna
import pytest

from tests.running import runs_in, start, succeed, tiny, wait_for
from tests.servers import free_port, kill_tree, mlflow_server, serving

TRIALS = 10
LOOPBACK_ONLY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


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
def cluster(tmp_path):
    """Two nodes' address, and each node's own folder."""
    port, folders = free_port(), [tmp_path / "head", tmp_path / "worker"]
    common = ["--block", "--num-cpus=1", "--node-ip-address=127.0.0.1"]
    common += ["--object-store-memory=200000000"]
    for folder in folders:
        folder.mkdir()
    with tempfile.TemporaryDirectory() as logs, contextlib.ExitStack() as nodes:
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={logs}"]
        nodes.enter_context(
            serving(port, "ray", "start", *head, *common, cwd=folders[0], **LOOPBACK_ONLY)
        )
        address = f"127.0.0.1:{port}"
        worker = start(
            "ray", "start", f"--address={address}", *common, cwd=folders[1], **LOOPBACK_ONLY
        )
        nodes.callback(kill_tree, worker)
        next(line for line in worker.stdout if "Ray runtime started" in line)
        yield address, folders


def test_no_trial_is_lost_or_counted_twice_across_a_kill(cohort, cluster, postgres, tmp_path):
    (address, node_folders), port = cluster, free_port()
    variables = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"} | LOOPBACK_ONLY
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
