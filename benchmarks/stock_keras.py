"""The peer: the same networks as an ordinary float32 RGB Keras script would train them.

It gets its images already cropped and resized, which only favours it. The backbones come from
keras.applications with random weights, whose arithmetic costs the same as the pretrained ones'.
Usage: stock_keras.py JOB.json. Prints each fit's seconds per epoch as JSON.
"""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

SHAPE = (224, 224, 3)
BACKBONES = {
    "vgg16": keras.applications.VGG16,
    "resnet50": keras.applications.ResNet50,
    "inception-v3": keras.applications.InceptionV3,
}


def network(name: str) -> keras.Model:
    stack: list = [keras.Input(SHAPE), layers.Rescaling(1 / 255)]
    if name == "orbital-cnn":
        for filters in (32, 64, 128, 64, 32):
            stack += [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
        stack += [layers.Flatten(), layers.Dropout(0.5)]
        stack += [layers.Dense(128, "relu"), layers.Dense(64, "relu"), layers.Dense(1, "sigmoid")]
        return keras.Sequential(stack)
    if name == "brain-cnn":
        for filters, depth in ((16, 1), (32, 2), (64, 2), (128, 3)):
            stack += [
                layers.Conv2D(filters, 3, padding="same", activation="relu") for _ in range(depth)
            ]
            stack.append(layers.MaxPooling2D())
        stack.append(layers.Flatten())
    else:
        trunk = BACKBONES[name](include_top=False, weights=None, input_shape=SHAPE, pooling="avg")
        trunk.trainable = False
        stack.append(trunk)
    return keras.Sequential([*stack, layers.Dense(256, "relu"), layers.Dense(2, "softmax")])


def with_generator(images: np.ndarray, labels: np.ndarray, batch: int, ranges: dict) -> object:
    brightness = ranges["brightness"]
    return tf.keras.preprocessing.image.ImageDataGenerator(
        rotation_range=ranges["rotate_degrees"],
        width_shift_range=ranges["shift"],
        height_shift_range=ranges["shift"],
        shear_range=ranges["shear_degrees"],
        zoom_range=ranges["zoom"],
        horizontal_flip=ranges["flip"],
        brightness_range=(1 - brightness, 1 + brightness) if brightness else None,
    ).flow(images, labels, batch)


def with_tf_data(images: np.ndarray, labels: np.ndarray, batch: int, ranges: dict) -> object:
    steps = [layers.RandomFlip("horizontal"), layers.RandomRotation(ranges["rotate_degrees"] / 360)]
    if shift := ranges["shift"]:
        steps.append(layers.RandomTranslation(shift, shift))
    if zoom := ranges["zoom"]:
        steps.append(layers.RandomZoom(zoom, zoom))
    if brightness := ranges["brightness"]:
        steps.append(layers.RandomBrightness(brightness))
    augment = keras.Sequential(steps)
    rows = tf.data.Dataset.from_tensor_slices((images, labels)).cache().shuffle(len(labels))
    views = rows.batch(batch).map(lambda x, y: (augment(x, training=True), y), tf.data.AUTOTUNE)
    return views.prefetch(tf.data.AUTOTUNE)


def fit(job: dict, run: dict) -> list[float]:
    keras.backend.clear_session()
    arrays = np.load(run["arrays"])
    model = network(run["model"])
    sigmoid = model.output_shape[-1] == 1
    model.compile("adam", "binary_crossentropy" if sigmoid else "sparse_categorical_crossentropy")
    feed = {"generator": with_generator, "tf.data": with_tf_data}[job["input"]]
    ends = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(
        feed(arrays["train"], arrays["train_labels"], job["batch_size"], job["augmentation"]),
        validation_data=(arrays["validation"], arrays["validation_labels"]),
        epochs=run["epochs"],
        callbacks=[clock],
        verbose=0,
    )
    if job["test"]:
        model.predict(arrays["test"], verbose=0)
        model.save(f"{run['model']}.keras")
    return np.diff(ends).tolist()


def predict(job: dict) -> None:
    files = keras.utils.image_dataset_from_directory(
        job["predict"], labels=None, image_size=SHAPE[:2], shuffle=False
    )
    model = keras.saving.load_model(job["model"])
    np.savetxt("predictions.csv", model.predict(files.prefetch(tf.data.AUTOTUNE), verbose=0))


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps(predict(job) if "predict" in job else [fit(job, run) for run in job["runs"]]))
