import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tumorlab.common.workspace import Workspace
from tumorlab.datasets import demo, sources


def locate(source, experiment):
    return sources.locate(source, experiment, Workspace.find())


def test_anything_but_a_name_is_a_path():
    assert locate("./demo", "brain") == Path("demo")


@pytest.mark.parametrize(
    ("source", "experiment", "folder"),
    [("demo", "orbital", "demo/orbital"), ("demo", "train", "demo/brain"), ("cheng", "", "cheng")],
)
def test_the_projects_own_copy_comes_first(tmp_path, monkeypatch, source, experiment, folder):
    monkeypatch.setattr("tumorlab.datasets.sources._made_once", None)
    (tmp_path / "data/raw" / folder).mkdir(parents=True)
    assert locate(source, experiment) == tmp_path / "data/raw" / folder


def test_a_set_is_made_once_for_each_version(monkeypatch):
    made = []

    def write_demo(folder, kind):
        made.append(kind)
        time.sleep(0.05)
        (folder / "image").touch()

    monkeypatch.setattr(demo, "write_demo", write_demo)
    with ThreadPoolExecutor(3) as threads:
        (folder,) = set(threads.map(locate, ["demo"] * 3, ["orbital"] * 3))
    assert made == ["orbital"]
    assert (folder / "image").exists()
    monkeypatch.setattr(demo, "VERSION", "next")
    assert locate("demo", "orbital") != folder


def test_an_earlier_releases_demo_gives_way_unless_it_was_changed(tmp_path, monkeypatch):
    earlier = tmp_path / "data/raw/demo/brain"
    earlier.mkdir(parents=True)
    (earlier / "image").write_text("as drawn")
    monkeypatch.setattr(sources, "_EARLIER_DEMOS", [sources.demo_digest(earlier)])
    monkeypatch.setattr(demo, "write_demo", lambda folder, kind: None)
    assert locate("demo", "brain") != earlier
    (earlier / "mine").write_text("added")
    assert locate("demo", "brain") == earlier
