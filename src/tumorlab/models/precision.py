"""The device that computes, and the arithmetic that is fastest on it."""

from functools import cache
from pathlib import Path

from tumorlab.common import cores


def choose_precision(wanted: str, on_processor: str | None = None) -> str:
    """`auto` is an architecture's own choice `on_processor`, or else bfloat16 where the hardware
    computes in it; emulated, it is far slower."""
    if wanted != "auto":
        return wanted
    if on_processor and not _cards():
        return on_processor
    return "bfloat16" if _has_bfloat16() else "float32"


def describe_device() -> str:
    if cards := _cards():
        return str(cards[0].get("device_name", "a graphics card"))
    return f"{cores.count()} processor core{'' if cores.count() == 1 else 's'}"


def has_unusable_card() -> bool:
    """NVIDIA's driver is there and nothing hides its cards, but TensorFlow finds none."""
    return not _cards() and bool(cores.card_names())


@cache
def _cards() -> list[dict]:
    from tumorlab.models.backend import tf

    found = tf.config.list_physical_devices("GPU")
    return [tf.config.experimental.get_device_details(card) for card in found]


@cache
def _has_bfloat16() -> bool:
    if cards := _cards():
        return cards[0].get("compute_capability", (0, 0)) >= (8, 0)
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and bool({"avx512_bf16", "amx_bf16"} & set(cpuinfo.read_text().split()))
