"""A scored model's record."""
