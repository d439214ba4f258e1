"""An experiment's plan, its split, its arms and their scoring."""
