"""Model files as users write them."""

SMALL = """
import keras
from keras import layers


def build(input_shape, classes):
    return keras.Sequential([
        keras.Input(input_shape),
        layers.Conv2D(8, 5, strides=2, kernel_regularizer=keras.regularizers.L2(0.001)),
        layers.BatchNormalization(momentum=0.5),
        layers.ReLU(),
        layers.GlobalMaxPooling2D(),
        layers.Dropout(0.1),
        layers.Dense(classes),
    ])
"""
EFFICIENTNET = """
import keras
import numpy as np


def build(input_shape, classes):
    base = keras.applications.EfficientNetB0(include_top=False, weights=None)
    # As ImageNet's weights do, give its Normalization a mean and a variance.
    base.layers[2].set_weights([np.full(3, 0.4), np.full(3, 0.05), np.array(0)])
    base.layers[2].finalize_state()
    images = keras.Input(input_shape)
    x = keras.layers.Concatenate()([images] * 3) if input_shape[-1] == 1 else images
    x = base(keras.layers.Rescaling(255)(x))
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(images, keras.layers.Dense(classes)(x))
"""
GAIN = """
import keras


class Gain(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight((), "ones")

    def call(self, x):
        return x * self.gain
"""
OWN_LAYER = "from parts import Gain\n" + SMALL.replace("layers.ReLU(),", "layers.ReLU(), Gain(),")
LAMBDA = SMALL.replace("layers.ReLU()", "layers.Lambda(lambda x: x * x)")
SUBCLASS = """
import keras


class Net(keras.Model):
    def __init__(self, classes):
        super().__init__()
        self.convolution, self.last = keras.layers.Conv2D(4, 5), keras.layers.Dense(classes)

    def call(self, images):
        return self.last(keras.ops.max(self.convolution(images), axis=(1, 2)))


def build(input_shape, classes):
    return Net(classes)
"""
