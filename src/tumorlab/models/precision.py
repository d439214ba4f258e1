from functools import cache
from pathlib import Path


def choose_precision(wanted: str) -> str:
    """`auto` is bfloat16 where the hardware computes in it; emulated, it is far slower."""
    if wanted != "auto":
        return wanted
    return "bfloat16" if _has_bfloat16() else "float32"


@cache
def _has_bfloat16() -> bool:
    from tumorlab.models.backend import tf

    if gpus := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        return details.get("compute_capability", (0, 0)) >= (8, 0)
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and bool({"avx512_bf16", "amx_bf16"} & set(cpuinfo.read_text().split()))
