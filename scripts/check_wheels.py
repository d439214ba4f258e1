"""Fail unless requirements.lock installs from wheels on every platform that the README names."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

LOCK = Path(__file__).parents[1] / "requirements.lock"
PLATFORMS = ("x86_64-manylinux_2_28", "x86_64-pc-windows-msvc", "aarch64-apple-darwin")
OLDEST_MACOS = "15.0"
# Published as source only, but pure Python, so that installing it needs no compiler.
PURE_SOURCE = "antlr4-python3-runtime"


def resolves(platform: str) -> bool:
    with tempfile.TemporaryDirectory() as empty:
        command = ["uv", "pip", "install", "--dry-run", "--quiet", "--target", empty]
        command += ["--requirements", str(LOCK), "--only-binary", ":all:"]
        command += ["--no-binary", PURE_SOURCE]
        command += ["--python-platform", platform]
        environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
        return subprocess.run(command, env=environment).returncode == 0


def main() -> None:
    if failed := [platform for platform in PLATFORMS if not resolves(platform)]:
        sys.exit(f"The lock does not install from wheels on: {failed}")


if __name__ == "__main__":
    main()
