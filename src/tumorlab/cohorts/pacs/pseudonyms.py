"""Names that stay the same on every run, and that only the holder of a local key can recompute."""

import hmac
import json
import secrets
from pathlib import Path

from filelock import FileLock

from tumorlab.common.files import replacing


class Pseudonyms:
    """A plain hash would not do: anyone could try every short patient ID."""

    def __init__(self, key_file: Path) -> None:
        """Makes the key if there is none."""
        with FileLock(key_file.with_suffix(".lock")):
            if not key_file.exists():
                with replacing(key_file) as draft:
                    draft.touch(mode=0o600)
                    draft.write_text(secrets.token_hex(32))
        self._key = key_file.read_bytes()

    def name(self, initial: str, *identity: str) -> str:
        """The initial letter keeps a spreadsheet from reading the name as a number."""
        message = json.dumps([initial, *identity]).encode()
        return initial + hmac.digest(self._key, message, "sha256").hex()[:12]
