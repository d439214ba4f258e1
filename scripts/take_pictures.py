"""Take the manual's screenshots, in a workspace where the tutorial's commands have run.

./run python scripts/take_pictures.py WORKSPACE LINK_THAT_TUMORLAB_UI_PRINTS
"""

import io
import sys
import time
from pathlib import Path
from typing import Any

from PIL import Image

PROJECT = Path(__file__).parents[1]
sys.path.insert(0, str(PROJECT))

from tests.pages import chromium  # noqa: E402


def tidy_runs_page(browser: Any) -> None:
    """Close the assistant's panel, and unfold the run."""
    browser.implicitly_wait(60)
    for button in ("[data-component-id$='assistant.chat_panel.close']", ".ag-cell button"):
        browser.find_element("css selector", button).click()
        time.sleep(3)


def main(workspace: Path, runs: str) -> None:
    practice = workspace.resolve() / "practice"
    pages = {
        "audit": ((practice / "audit/audit.html").as_uri(), 960, 560),
        "report": ((practice / "results/report.html").as_uri(), 1100, 760),
        "patient": (next(practice.glob("answers/explanations/*.html")).as_uri(), 720, 920),
        "mlflow": (runs, 1560, 600),
    }
    with chromium() as browser:
        for name, (address, width, height) in pages.items():
            screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            browser.get(address)
            if name == "mlflow":
                tidy_runs_page(browser)
            picture = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
            picture.quantize(256).save(PROJECT / f"docs/pictures/{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
