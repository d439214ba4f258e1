"""Optuna studies over tasks. Nothing here sees a test image."""
