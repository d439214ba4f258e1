"""Classify tumours in MRI, with figures that hold on new patients.

Each command is a function, which returns its result and prints nothing:

>>> import tumorlab
>>> run = tumorlab.train("cohort", model="orbital-cnn", quick=True, settings={"size": 96})
>>> answers = tumorlab.predict(run.best.model, ["new-scans"])
"""

from tumorlab.api.cohorts import audit, demo, import_, preview
from tumorlab.api.results import Audit, Predictions, Result, Run
from tumorlab.api.training import brain, experiment, orbital, reproduce, train, tune
from tumorlab.api.using import evaluate, predict, predict_all, report
from tumorlab.common.errors import InputError, TrackingError
from tumorlab.common.progress import Message, Progress
from tumorlab.common.version import __version__

__all__ = [
    "Audit", "InputError", "Message", "Predictions", "Progress", "Result", "Run", "TrackingError",
    "__version__", "audit", "brain", "demo", "evaluate", "experiment", "import_", "orbital",
    "predict", "predict_all", "preview", "report", "reproduce", "train", "tune",
]  # fmt: skip
