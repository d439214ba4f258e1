import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.running import REPOSITORY, run

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/*.md")]
TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_tutorials_commands_give_the_files_that_it_names():
    Path("params.yaml").write_text("train: {pool: {size: 96}, training: {epochs: 8}}")
    commands = re.findall(r"^\./run tumorlab (.*)", TUTORIAL, re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        assert run(*shlex.split(command)) == 0, command
    assert all(Path(path).exists() for path in re.findall("`(practice/[^`]*)`", TUTORIAL))
    first = pd.read_csv("practice/patients.csv", dtype=str).iloc[0]
    assert f"| {' | '.join(first)} |" in TUTORIAL
    (answer,) = pd.read_csv("practice/answers/patients.csv").itertuples()
    assert answer.predicted == "tumor" and answer.volume_ml > 0
    assert "[synthetic] In 31 patients" in Path("practice/results/report.html").read_text()
    assert "Synthetic: the images are drawn" in Path("practice/audit/audit.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in anchors, link
