"""A report across runs, from the MLflow store or from results folders."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.collecting import distinct, results_in
from tumorlab.results.result import Result

_MOST_FROM_STORE = 40


def report_on(sources: Sequence[str], out: Path, workspace: Workspace) -> list[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            each
            for source in sources or [""]
            for each in _results(source, Path(scratch), workspace)
        ]
        if not results:
            raise InputError("There is no finished run to report on. Train a model first.")
        check_out(out, purposes.REPORT)
        with publishing(out, purposes.REPORT) as draft:
            return write_report(draft, "tumorlab runs", distinct(results), for_a_paper=True)


def _results(source: str, scratch: Path, workspace: Workspace) -> list[Result]:
    if source and Path(source).is_dir():
        return results_in(Path(source))

    from tumorlab.tracking.results import download_result, result_runs
    from tumorlab.tracking.store import Store

    store = Store(workspace)
    run_ids = result_runs(store, source or None)[: None if source else _MOST_FROM_STORE]
    if source and not run_ids:
        raise InputError(f"Run {source} has no finished result. Choose another in `tumorlab ui`.")
    return [download_result(store, run_id, scratch) for run_id in reversed(run_ids)]
