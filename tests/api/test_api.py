import doctest
import inspect
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from jupyter_client.manager import start_new_kernel

import tumorlab
from tests.exports import write_export
from tests.promises.helpers import save
from tests.running import run, slice_of, succeed, tiny, write_cohort
from tumorlab.cli.app import app

NOTEBOOK = """
import gc, json, logging, multiprocessing, os, signal, time, warnings
import matplotlib, mlflow, tensorflow

tensorflow.constant(1) + 1
mlflow.set_experiment("the notebook's own")
own_run = mlflow.start_run()
own_child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=[600], daemon=True)
own_child.start()

def state():
    levels = [logging.getLogger(name).level for name in ("mlflow", "tensorflow")]
    handler = signal.getsignal(signal.SIGTERM)
    active = mlflow.active_run().info.run_id, mlflow.get_tracking_uri(), own_child.is_alive()
    limits = gc.get_threshold()
    return dict(os.environ), os.getcwd(), levels, list(warnings.filters), handler, active, limits

before = state()
"""
CELL = """
import tumorlab

here = {{"workspace": "{0}"}}
small = {{"size": 96, "batch_size": 8, "precision": "float32"}}
audit = tumorlab.audit(cohort, **here)
options = dict(model="orbital-cnn", epochs=2, folds=2, settings=small, workers={1})
run = tumorlab.train(cohort, **options, **here)
outside = tumorlab.evaluate(run.best.model, "outside", **here)
answers = tumorlab.predict(run.best.registered, "outside", **here)
figures = [audit.summary["groups"], run.best.metrics["brier"], outside.best.metrics["brier"]]
json.dump([*figures, *answers.p_tumor], open("{0}.json", "w"))
assert state() == before
assert not mlflow.get_run(own_run.info.run_id).data.params
"""


@pytest.mark.slow
def test_the_examples_run(trained, cohort, tmp_path):
    shutil.copytree(cohort, "cohort")
    shutil.copytree(trained / "out", "out")
    write_cohort(Path("other-cohort"), patients=6, first=50)
    write_export(tmp_path, side=32)
    save(slice_of(9000, "tumor"), "new-scans/a.png")
    functions = [each for each in vars(tumorlab).values() if inspect.isfunction(each)]
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for each in (tumorlab, *functions):
        names = {"tumorlab": tumorlab}
        example = doctest.DocTestParser().get_doctest(each.__doc__, names, each.__name__, None, 0)
        assert example.examples, each
        assert not runner.run(example).failed


@pytest.mark.slow
def test_a_notebook_gets_the_clis_figures_in_two_workspaces_and_stays_as_it_was(cohort):
    write_cohort(Path("outside"), patients=6, first=50)
    options = ["--model", "orbital-cnn", "--folds", "2", "--set", "precision=float32"]
    assert run("train", *tiny(cohort), *options, "--out", "cli") == 0
    assert run("evaluate", "cli/orbital-cnn", "--data", "outside", "--out", "e") == 0
    assert run("predict", "cli/orbital-cnn", "outside", "--out", "p") == 0
    briers = [
        json.loads(Path(f, "metrics.json").read_text())["brier"] for f in ("cli/orbital-cnn", "e")
    ]
    expected = [16, *briers, *pd.read_csv("p/predictions.csv").p_tumor]

    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("TF_", "KERAS"))
    }
    manager, kernel = start_new_kernel(env=own)

    def execute(code):
        shown = []
        reply = kernel.execute_interactive(code, timeout=280, output_hook=shown.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return [each["content"] for each in shown if each["msg_type"] in ("stream", "display_data")]

    try:
        execute(f"cohort = {str(cohort)!r}{NOTEBOOK}")
        for workspace, workers in (("first", 1), ("second", 2)):
            assert execute(CELL.format(workspace, workers)) == []
            found = json.loads(Path(f"{workspace}.json").read_text())
            assert found == pytest.approx(expected, abs=2e-3)
            assert Path(workspace, "mlflow.db").exists()
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.slow
def test_a_script_hears_nothing_unless_it_listens_and_keeps_its_environment(cohort):
    script = f"""
import os, sys
before = dict(os.environ)
import tumorlab
assert not {{"numpy", "pandas", "mlflow", "typer"}} & set(sys.modules)
events = []
options = dict(model="orbital-cnn", quick=True, settings={{"size": 96}}, progress=events.append)
tumorlab.tune("train", "{cohort}", trials=3, **options)
assert dict(os.environ) == before, set(os.environ.items()) ^ set(before.items())
assert any(isinstance(each, tumorlab.Progress) and each.done for each in events)
"""
    assert succeed("python", "-c", script) == ""


def test_every_option_of_a_command_is_an_argument_of_its_function():
    for name, command in typer.main.get_command(app).commands.items():
        if name not in ("stage", "ui"):
            function = getattr(tumorlab, "import_" if name == "import" else name)
            options = {each.name for each in command.params} - {"assignments"}
            assert options <= set(inspect.signature(function).parameters), name
    with pytest.raises(TypeError, match="epoch"):
        tumorlab.train("cohort", epoch=3)
