"""Convolutions that train faster on a processor than TensorFlow's own."""
