"""The fit loop and what makes it fast. Imports neither MLflow nor DVC."""
