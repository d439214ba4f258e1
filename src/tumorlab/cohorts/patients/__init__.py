"""Finding each image's patient."""
