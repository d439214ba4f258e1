import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace
from tumorlab.datasets import downloads, sources

IMAGES = {"yes/Y1.jpg": b"one", "no/1 no.jpeg": b"two"}


def locate(source, experiment):
    return sources.locate(source, experiment, Workspace.find())


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def under(prefix, files):
    return {prefix + name: data for name, data in files.items()}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stands in for every address, and serves `server.files`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TUMORLAB_NAVONEEL_URL", raising=False)
        monkeypatch.setenv("TUMORLAB_CHENG_URL", f"{url}/")
        monkeypatch.setattr(downloads, "NAVONEEL_ADDRESSES", (f"{url}/first", f"{url}/second"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def tiny_navoneel(monkeypatch):
    digest = downloads.content_digest([("yes", b"one"), ("no", b"two")])
    monkeypatch.setattr(downloads, "NAVONEEL_DIGEST", digest)


def test_a_doubled_archive_gives_each_image_once(server, tiny_navoneel):
    server.files["/first"] = zipped(IMAGES | under("brain_tumor_dataset/", IMAGES))
    for _ in range(2):
        assert contents(locate("navoneel", "brain")) == IMAGES
    assert server.asked == ["/first"]


def test_the_second_address_serves_when_the_first_sends_a_web_page(server, tiny_navoneel, tmp_path):
    others = {"x/augmented data/yes/a.jpg": b"three", "x/yes/../../../escaped.jpg": b"four"}
    server.files = {"/first": b"<html>", "/second": zipped(others | under("x/", IMAGES))}
    assert contents(locate("navoneel", "brain")) == IMAGES
    assert not list(tmp_path.rglob("escaped.jpg"))


def test_a_failure_gives_each_cause_and_leaves_nothing(server, tiny_navoneel, tmp_path):
    server.files["/second"] = zipped(IMAGES | {"yes/Y1.jpg": b"changed"})
    with pytest.raises(InputError, match=r"(?s)404.*not the published.*TUMORLAB_NAVONEEL_URL"):
        locate("navoneel", "brain")
    assert not any(
        path.stem == "navoneel" for path in tmp_path.rglob("*") if path.suffix != ".lock"
    )


def test_a_mirror_that_does_not_answer(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TUMORLAB_NAVONEEL_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        with pytest.raises(InputError, match="no connection"):
            locate("navoneel", "brain")
    assert server.asked == []


def test_cheng_is_verified_and_resumes_after_the_last_whole_archive(server, monkeypatch):
    archives = {"1": zipped({"1.mat": b"one"}), "2": zipped({"../2.mat": b"two", "README": b""})}
    sums = {name: hashlib.md5(data).hexdigest() for name, data in archives.items()}
    monkeypatch.setattr(downloads, "CHENG_MD5", sums)
    server.files = {"/1": archives["1"], "/2": archives["1"]}
    with pytest.raises(InputError, match="/2: its checksum"):
        locate("cheng", "train")
    server.files["/2"] = archives["2"]
    assert contents(locate("cheng", "train")) == {"1.mat": b"one", "2.mat": b"two"}
    assert server.asked == ["/1", "/2", "/2"]


def test_the_real_navoneel_passes_verification(server, real_data):
    images = contents(real_data / "navoneel")
    server.files["/first"] = zipped(images | under("brain_tumor_dataset/", images))
    assert contents(locate("navoneel", "brain")) == images
