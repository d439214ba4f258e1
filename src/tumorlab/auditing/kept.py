"""A cohort is read and audited once, until one of its files changes."""

import pickle
from importlib.metadata import version
from pathlib import Path

from tumorlab.auditing.audit import Audit, audit_cohort
from tumorlab.cohorts import source_files
from tumorlab.common.cache import Cache
from tumorlab.common.errors import InputError
from tumorlab.common.files import code_digest, digest
from tumorlab.common.workspace import Workspace
from tumorlab.settings.schema import DataSettings

_LIMIT = 2**28
_LIBRARIES = (
    "numpy",
    "pandas",
    "pillow",
    "pydicom",
    "nibabel",
    "opencv-python-headless",
    "scikit-learn",
    "simpleitk",
)


def kept_audit(
    location: Path,
    settings: DataSettings,
    classes: tuple[str, ...] | None,
    workspace: Workspace,
    *,
    whole_scans: bool,
) -> Audit:
    try:
        key = digest(_key(location, settings, classes), whole_scans)
    except OSError, InputError:
        # The audit says what is wrong, and with all the files at once.
        return audit_cohort(location, settings, classes, whole_scans=whole_scans)
    cache = Cache(workspace.local("cohorts"), _LIMIT)
    if kept := cache.read([key]):
        return pickle.loads(kept[key])
    audit = audit_cohort(location, settings, classes, whole_scans=whole_scans)
    cache.write({key: memoryview(pickle.dumps(audit))})
    return audit


def _key(location: Path, settings: DataSettings, classes: tuple[str, ...] | None) -> str:
    # Files that a table does not list are counted too. A copy can restore mtime, but not ctime.
    statuses = {
        str(path): path.stat() for path in (*source_files(location, settings), *location.rglob("*"))
    }
    files = {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses.items()}
    read = settings.model_dump(exclude={"max_groups", "control", "cohort_name"})
    code = (
        code_digest("reading/*.py", "cohorts/**/*.py", "auditing/*.py"),
        [version(name) for name in _LIBRARIES],
    )
    return digest(str(Path.cwd()), str(location), files, read, classes, code)
