"""From files to arrays, groups and splits. Imports no Keras."""
