"""Classify tumours in MRI slices, with figures that hold on new patients."""

import os

__version__ = "0.2.0"

# These libraries call home unless told otherwise, and read the variables when imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
