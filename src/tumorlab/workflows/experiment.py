"""`train`, `orbital`, `brain` and `experiment`."""

from pathlib import Path

from tumorlab.experiments.outputs import work_folder
from tumorlab.experiments.running import plan_experiment, run_design, work_key
from tumorlab.experiments.session import Outcome, Session
from tumorlab.settings.schema import Settings


def run_experiment(
    settings: Settings, session: Session, pool_folder: Path | None = None
) -> Outcome:
    design = plan_experiment(settings, session, pool_folder)
    with work_folder(session.workspace, work_key(design)) as work:
        return run_design(design, session, work)
