"""A frozen Keras trunk, converted for ONNX Runtime with 8-bit weights."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tumorlab.common.cache import Cache
from tumorlab.common.files import code_digest, digest
from tumorlab.common.surroundings import hush
from tumorlab.models.backend import keras, tf

_OPSET = 18
_CACHE_BYTES = 2**28


class Converted:
    """`content` is the ONNX file. It takes one image a call, since its activations' scales come
    from the whole input: an image's features then never depend on another's."""

    def __init__(self, content: bytes = b"") -> None:
        self.content = content

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"pixels:0": image})[0]

    def fill(self, content: bytes) -> None:
        """From a saved model. A damaged file fails here, and not at the first image."""
        self.content = content
        try:
            self._session.get_inputs()
        except Exception as error:  # its errors share no base class
            raise ValueError("ONNX Runtime cannot read its trunk") from error

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])


def converted(build: Callable[[], keras.Model], *decided_by: object) -> Converted:
    """Once for each machine, like the download of the weights."""
    import platformdirs

    libraries = [version(name) for name in ("tf2onnx", "onnxruntime", "tensorflow")]
    key = digest(decided_by, code_digest("architectures/*.py", "models/converted.py"), libraries)
    cache = Cache(platformdirs.user_cache_path("tumorlab") / "trunks", _CACHE_BYTES)
    if key not in (kept := cache.read([key])):
        kept = {key: memoryview(_convert(build()))}
        cache.write(kept)
    return Converted(bytes(kept[key]))


def _convert(trunk: keras.Model) -> bytes:
    from onnxruntime.quantization import quantize_dynamic
    from tf2onnx import tf_loader, tfonnx

    hush("tf2onnx")
    hush("root")
    spec = tf.TensorSpec(trunk.input_shape, tf.uint8, name="pixels")
    traced = tf.function(trunk, autograph=False).get_concrete_function(spec)
    names = {"input_names": ["pixels:0"], "output_names": [traced.outputs[0].name]}
    # tf2onnx's own optimiser takes most of its time, and ONNX Runtime does that work again.
    definition = tf_loader.from_function(traced, **names)
    with tf.Graph().as_default() as frozen:
        tf.import_graph_def(definition, name="")
    model = tfonnx.process_tf_graph(frozen, opset=_OPSET, **names).make_model("trunk")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "trunk.onnx")
        # With the full range, sums saturate on processors without VNNI, and answers would differ.
        quantize_dynamic(
            model,
            file,
            ["MatMul"],
            per_channel=True,
            reduce_range=True,
            extra_options={"MatMulConstBOnly": True},
        )
        return file.read_bytes()
