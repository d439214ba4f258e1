"""Write requirements.lock from pyproject.toml, and conda.yaml with the same pins.

Run as `./run python scripts/lock.py`. Arguments such as --upgrade go to `uv pip compile`.
"""

import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1]
LOCK = PROJECT / "requirements.lock"
PYTHON = (PROJECT / ".python-version").read_text().strip()
CONDA = f"""\
# Written by scripts/lock.py. MLflow caches the environment by this text, so the pins stand here.
name: tumorlab
channels: [conda-forge]
dependencies:
  - python={PYTHON}
  - pip
  - pip:
"""


def main() -> None:
    options = f"--quiet --universal --python-version {PYTHON} --no-annotate --no-header --extra dev"
    command = ["uv", "pip", "compile", "pyproject.toml", *options.split(), "-o", LOCK.name]
    subprocess.run([*command, *sys.argv[1:]], cwd=PROJECT, check=True)
    pins = "".join(f'      - "{pin}"\n' for pin in LOCK.read_text().splitlines())
    (PROJECT / "conda.yaml").write_text(CONDA + pins)


if __name__ == "__main__":
    main()
