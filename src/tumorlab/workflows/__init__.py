"""The only place where data, models, training, evaluation and tracking are joined."""
