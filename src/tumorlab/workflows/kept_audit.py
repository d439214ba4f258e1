"""A cohort is read and audited once, until one of its files changes."""

import pickle
from importlib.metadata import version
from pathlib import Path

from tumorlab import workspace
from tumorlab.cache import Cache
from tumorlab.data.audit import Audit, audit_cohort
from tumorlab.data.cohort import source_files
from tumorlab.errors import InputError
from tumorlab.files import code_digest, digest
from tumorlab.settings import DataSettings

_LIMIT = 2**28
_LIBRARIES = (
    "numpy",
    "pandas",
    "pillow",
    "pydicom",
    "nibabel",
    "opencv-python-headless",
    "scikit-learn",
)


def kept_audit(location: Path, settings: DataSettings, classes: tuple[str, ...] | None) -> Audit:
    try:
        key = _key(location, settings, classes)
    except (OSError, InputError):
        # The audit says what is wrong, and with all the files at once.
        return audit_cohort(location, settings, classes)
    cache = Cache(workspace.local_folder("cohorts"), _LIMIT)
    if kept := cache.read([key]):
        return pickle.loads(kept[key])
    audit = audit_cohort(location, settings, classes)
    cache.write({key: memoryview(pickle.dumps(audit))})
    return audit


def _key(location: Path, settings: DataSettings, classes: tuple[str, ...] | None) -> str:
    # Files that a table does not list are counted too. A copy can restore mtime, but not ctime.
    statuses = {str(path): path.stat() for path in (*source_files(location), *location.rglob("*"))}
    files = {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses.items()}
    read = settings.model_dump(exclude={"max_groups", "control"})
    code = code_digest("data/**/*.py"), [version(name) for name in _LIBRARIES]
    return digest(str(Path.cwd()), str(location), files, read, classes, code)
