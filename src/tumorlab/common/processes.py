import os
import signal
import threading
import time

import psutil


def end_with(parent: psutil.Process, how: signal.Signals) -> None:
    """Signal this process once `parent` is gone, which a killed parent cannot see to itself."""

    def watch() -> None:
        while _alive(parent):
            time.sleep(0.3)
        os.kill(os.getpid(), how)

    threading.Thread(target=watch, daemon=True).start()


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
