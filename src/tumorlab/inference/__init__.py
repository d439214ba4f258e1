"""A saved model, and the one path from slices to its answers."""
