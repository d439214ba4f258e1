import errno
import signal
from pathlib import Path

import optuna
import psutil
import pytest

from tests.running import run, runs_in, start, store_of, succeed, tiny, wait_for
from tests.servers import free_port, kill_tree, mlflow_server
from tumorlab.results.result import Result
from tumorlab.training import checkpoint


def training(cohort):
    return ["train", *tiny(cohort, 12), "--model", "orbital-cnn", "--folds", "2", "--out", "out"]


def checkpoints(pattern="*/*.safetensors"):
    return list(Path(".tumorlab/work").glob(pattern))


def predictions(name="orbital-cnn"):
    return Path("out", name, "predictions.csv").read_text()


def statuses():
    return sorted(each.info.status for each in runs_in(store_of(Path.cwd())))


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, cohort):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("uninterrupted"))
        assert run(*training(cohort)) == 0
        return predictions()


@pytest.mark.parametrize(("how", "workers"), [("SIGKILL", 2), ("SIGTERM", 1), ("SIGINT", 1)])
@pytest.mark.slow
def test_a_killed_training_goes_on_to_the_same_result(cohort, uninterrupted, how, workers):
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start("tumorlab", *training(cohort), "--workers", workers)
    wait_for(checkpoints, process)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, how))
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode != 0
    wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))
    first_epochs = {
        checkpoint.load_checkpoint(file)[0].history[0]["seconds"] for file in checkpoints()
    }

    assert run(*training(cohort)) == 0
    assert predictions() == uninterrupted
    history = Result.read(Path("out/orbital-cnn")).history
    assert first_epochs <= set(history.seconds)
    assert statuses() == ["FINISHED", "FINISHED", "KILLED"]
    assert not list(Path(".tumorlab/work").iterdir())


def test_a_full_disk_costs_only_the_epoch_being_written(cohort, uninterrupted, monkeypatch, capsys):
    save, calls = checkpoint.save_file, iter(range(1000))

    def fill_up(tensors, path, metadata):
        if next(calls) == 5:
            path.write_bytes(b"half a checkpoint")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(tensors, path, metadata)

    monkeypatch.setattr(checkpoint, "save_file", fill_up)
    assert run(*training(cohort)) == 1
    assert "No space left" in capsys.readouterr().err
    assert len(checkpoint.load_checkpoint(checkpoints()[0])[0].history) == 5
    assert run(*training(cohort)) == 0
    assert predictions() == uninterrupted


@pytest.mark.slow
def test_a_killed_study_ends_as_an_uninterrupted_one(cohort, tmp_path, monkeypatch):
    command = ["tune", "train", *tiny(cohort, 4), "--model", "orbital-cnn", "--trials", 8]
    command += ["--set", "inner_folds=2", "--out", "out"]
    outcomes = []
    for killed in (False, True):
        (tmp_path / str(killed)).mkdir()
        monkeypatch.chdir(tmp_path / str(killed))
        if killed:
            process = start("tumorlab", *command)
            wait_for(lambda: checkpoints("*/*/[2-7]/*.safetensors"), process)
            process.kill()
            process.communicate()
        assert run(*command) == 0
        study = optuna.load_study(study_name=None, storage="sqlite:///optuna.db")
        trials = [(each.state, each.params, each.intermediate_values) for each in study.trials]
        outcomes.append((trials, predictions("orbital-cnn-tuned")))
    assert outcomes[0] == outcomes[1]
    assert "RUNNING" not in statuses()
    assert sum("trial" in each.data.params for each in runs_in(store_of(Path.cwd()))) == 8


@pytest.mark.slow
def test_four_commands_at_once_on_a_new_store_all_succeed(cohort):
    command = ["train", *tiny(cohort, 1), "--model", "orbital-cnn", "--folds", "1"]
    for process in [start("tumorlab", *command) for _ in range(4)]:
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert statuses() == ["FINISHED"] * 8


@pytest.mark.slow
def test_a_tracking_server_that_goes_away_does_not_cost_the_model(cohort, uninterrupted, tmp_path):
    port = free_port()
    store = {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    }
    with mlflow_server(tmp_path, port) as server:
        process = start("tumorlab", *training(cohort), **store)
        wait_for(checkpoints, process)
        kill_tree(server)
    assert "is safe in" in process.communicate()[0]
    assert process.returncode == 1
    assert predictions() == uninterrupted
    history = Path("out/orbital-cnn/history.csv").read_text()
    with mlflow_server(tmp_path, port):
        succeed("tumorlab", *training(cohort), **store)
    assert Path("out/orbital-cnn/history.csv").read_text() == history
