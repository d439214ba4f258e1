"""Random views of an image. A view depends only on its seed."""

import threading

import albumentations
import cv2
import numpy as np

from tumorlab.settings.schema import AugmentationSettings


class Augmenter(threading.local):
    """Each thread gets a pipeline of its own, because seeding one changes it."""

    def __init__(self, settings: AugmentationSettings) -> None:
        affine = albumentations.Affine(
            rotate=(-settings.rotate_degrees, settings.rotate_degrees),
            translate_percent=(-settings.shift, settings.shift),
            shear=(-settings.shear_degrees, settings.shear_degrees),
            # Keras, which the papers used, zooms the window and not the picture.
            scale=(1 / (1 + settings.zoom), 1 / (1 - settings.zoom)),
            keep_ratio=False,
            border_mode=cv2.BORDER_REPLICATE,
            p=1,
        )
        brightness = albumentations.MultiplicativeNoise(
            (1 - settings.brightness, 1 + settings.brightness), per_channel=False, p=1
        )
        steps = [affine]
        if settings.flip:
            steps.append(albumentations.HorizontalFlip(p=0.5))
        if settings.brightness:
            steps.append(brightness)
        self._pipeline = albumentations.Compose(steps)

    def __call__(self, image: np.ndarray, seed: int) -> np.ndarray:
        """uint8 (size, size, channels) to the same."""
        self._pipeline.set_random_seed(seed)
        return self._pipeline(image=image)["image"]

    def mask(self, mask: np.ndarray, seed: int) -> np.ndarray:
        """Moved as the image of the same seed is."""
        self._pipeline.set_random_seed(seed)
        return self._pipeline(image=mask, mask=mask)["mask"]
