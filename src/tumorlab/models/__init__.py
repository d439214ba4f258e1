"""One file per architecture, and the saved model."""
