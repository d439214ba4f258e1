"""DVC's second stage: the images and their oversampled variants as networks see them."""

from pathlib import Path

from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.prepared import pool_of, prepare
from tumorlab.settings.schema import Settings


def prepare_pool(
    settings: Settings, folder: Path, workspace: Workspace, notify: Notifier, *, whole_scans: bool
) -> None:
    pool = pool_of(prepare(settings, workspace, notify, whole_scans=whole_scans), folder)
    notify.say(
        f"{len(pool.originals)} cases, {len(pool.trainable)} images to train on, in {folder}"
    )
