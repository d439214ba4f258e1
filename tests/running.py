"""Tiny cohorts, and ways to run tumorlab on them."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.heads import head
from tumorlab.cli.app import main

REPOSITORY = Path(__file__).parents[1]
STORE_VARIABLES = (
    "DVC_ROOT",
    "MLFLOW_TRACKING_URI",
    "MLFLOW_RUN_ID",
    "MLFLOW_EXPERIMENT_ID",
    "MLFLOW_EXPERIMENT_NAME",
)
PATIENT = "PLANTED-{:03}"


def slice_of(seed, label):
    pixels = head(seed, 112)
    if label == "tumor":
        top, left = np.random.default_rng(seed).integers(30, 58, 2)
        pixels[top : top + 24, left : left + 24] = 250
    return pixels


def write_cohort(folder, patients=16, first=0, slices=2, sequences=("",)):
    for number in range(first, first + patients):
        label = ("normal", "tumor")[number % 2]
        for place, sequence in enumerate(sequences):
            own = folder / sequence / label / PATIENT.format(number)
            own.mkdir(parents=True)
            for index in range(slices):
                pixels = slice_of(100 * number + 10 * place + index, label)
                Image.fromarray(pixels).save(own / f"{index}.png")
    return folder


def tiny(cohort, epochs=2):
    return ["--data", str(cohort), "--epochs", str(epochs), "--set", "size=96 batch_size=8"]


def run(*arguments):
    """The exit status of the command, run in this process."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code or 0
    raise AssertionError("the command returned without an exit status")


def start(program, *arguments, cwd=None, output=subprocess.PIPE, **variables):
    """A program of this environment in a process of its own, with its output in one pipe."""
    environment = {key: value for key, value in os.environ.items() if key not in STORE_VARIABLES}
    programs = Path(sys.executable).parent
    environment["PATH"] = os.pathsep.join([str(programs), environment["PATH"]])
    return subprocess.Popen(
        [programs / program, *map(str, arguments)],
        cwd=cwd,
        env=environment | variables,
        stdin=subprocess.DEVNULL,
        stdout=output,
        process_group=0,
        stderr=subprocess.STDOUT,
        text=True,
    )


def succeed(program, *arguments, **options):
    process = start(program, *arguments, **options)
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return output


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def store_of(workspace):
    import mlflow

    uri = f"sqlite:///{workspace}/mlflow.db".replace("%", "%25")
    return mlflow.MlflowClient(uri, uri)


def runs_in(client):
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiments)


def answers_on(classifier, slices, **question):
    from tumorlab.inference.cases import SliceCase
    from tumorlab.inference.prediction import Question, answer_all

    asked = [Question(None, SliceCase.of(classifier, pixels), **question) for pixels in slices]
    return [answer for _, answer in answer_all(classifier, asked, outline=True)]
