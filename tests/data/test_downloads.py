"""Downloads, from a server on this machine that misbehaves as real hosts do."""

import dataclasses
import hashlib
import http.server
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import yaml

from spikeleak.data import downloads, files
from spikeleak.data.archives import fetch
from spikeleak.data.datasets import DATASETS, Archive
from spikeleak.data.sources import Source
from spikeleak.errors import InputError
from tests.helpers import ROOT, load, sample_archives, write

CONTENT = np.random.default_rng(0).bytes(5 * 2**16)
PIECE = 2**16


class Host(http.server.BaseHTTPRequestHandler):
    """The first part of the path says how to behave, and the rest names the file."""

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": length or len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        _, habit, name = self.path.split("/", 2)
        content, start = self.server.files[name], int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append((habit, start))
        if habit.isdigit():
            return self.answer(int(habit))
        if habit == "redirects":
            return self.answer(302, Location=f"/good/{name}")
        if habit == "page":
            return self.answer(200, b"<html>Sign in</html>", Content_Type="text/html")
        if habit == "labels_gzip":
            return self.answer(200, content, Content_Encoding="gzip")
        if habit == "other_file":
            content = content[::-1]
        if start >= len(content):
            return self.answer(416)
        start = 0 if habit.startswith("ignores") else start
        sent = {"breaks": PIECE, "ignores_and_breaks": PIECE, "stalls": 0 if start else PIECE}.get(habit)
        self.answer(206 if start else 200, content[start:][:sent], len(content) - start)
        if habit == "stalls":
            self.rfile.read(1)  # until the client hangs up


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "_PAUSES", (0,))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files, server.asked, server.url = {"a.zip": CONTENT}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def get(site, *habits):
    first, *others = (f"{site.url}/{habit}/a.zip" for habit in habits)
    downloads.download(Archive("a.zip", hashlib.md5(CONTENT).hexdigest(), first, tuple(others)), Path("data"))
    assert Path("data/a.zip").read_bytes() == CONTENT
    assert not Path("data/.a.zip.part").exists()
    return site.asked


def test_a_host_that_keeps_breaking_off_sends_each_byte_once(site):
    assert get(site, "breaks") == [("breaks", piece * PIECE) for piece in range(5)]


def test_a_stalled_download_goes_on_in_the_next_run_through_a_redirect(site, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"sent nothing .* go on from 0\.1 MB"):
        patch.setattr(downloads, "_STALLED_SECONDS", 0.4)
        get(site, "stalls")
    assert files.walk(Path("data")) == []
    assert get(site, "redirects")[-2:] == [("redirects", PIECE), ("good", PIECE)]


@pytest.mark.parametrize(
    ("left", "habit", "starts"),
    [
        (CONTENT[:100], "ignores", [100]),
        (b"damaged", "good", [7, 0]),
        (CONTENT, "good", [len(CONTENT)]),
        (CONTENT + b"more", "good", [len(CONTENT) + 4, 0]),
        (b"", "labels_gzip", [0]),
    ],
    ids=["ranges ignored", "damaged", "whole", "too long", "labelled as gzip"],
)
def test_whatever_was_left_the_file_comes_out_right(site, left, habit, starts):
    write("data", {".a.zip.part": left})
    assert [start for _, start in get(site, habit)] == starts


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("202", "HTTP 202 without the file"),
        ("403", "refused access with HTTP 403"),
        ("404", "HTTP 404 Not Found"),
        ("503", "busy or down, with HTTP 503"),
        ("page", "a web page in place of the file"),
        ("other_file", "327,680 bytes with the wrong checksum"),
        ("ignores_and_breaks", "broke off"),
    ],
)
def test_a_failing_host_is_named_and_the_next_one_used(site, habit, message):
    with pytest.raises(InputError, match=rf"data/a\.zip: .*/{habit}/a\.zip .*{message}.* in a browser") as error:
        get(site, habit)
    assert ("checksum" in str(error.value)) == (habit == "other_file")
    assert not Path("data/a.zip").exists()
    assert get(site, habit, "good")[-1][0] == "good"


def test_refusals_cost_nothing_that_was_downloaded(site):
    write("data", {".a.zip.part": CONTENT[:100]})
    assert get(site, "202", "403", "page", "good") == [(habit, 100) for habit in ("202", "403", "page", "good")]


def test_progress_counts_what_was_already_there(site, monkeypatch, caplog):
    monkeypatch.setattr(downloads, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(downloads.log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, downloads.log.name)
    write("data", {".a.zip.part": CONTENT[: 3 * PIECE]})
    get(site, "good")
    assert caplog.messages[0] == "a.zip: 0.2 of 0.3 MB, from 127.0.0.1"
    assert caplog.messages[-1].startswith("a.zip: 0.3 of 0.3 MB, at ")


@pytest.mark.parametrize("name", ["mnist", "n_mnist"])
def test_a_download_happens_once_and_keeps_the_fingerprint(site, monkeypatch, name):
    site.files = sample_archives(name)
    archives = [
        Archive(file, hashlib.md5(content).hexdigest(), f"{site.url}/good/{file}")
        for file, content in site.files.items()
    ]
    monkeypatch.setitem(DATASETS, name, dataclasses.replace(DATASETS[name], archives=tuple(archives)))
    source, data = Source(name=name), Path("data")
    before = files.fingerprint(source, data)
    with ThreadPoolExecutor(2) as runs:
        list(runs.map(lambda _: fetch(source, data), range(2)))
    assert len(site.asked) == len(archives)
    assert files.fingerprint(source, data) == before
    assert len(load(name)) == 24


def test_the_paper_preset_needs_no_download_by_hand():
    studies = yaml.safe_load((ROOT / "workflow/presets/paper.yaml").read_text())["studies"]
    names = {grid["dataset"] for grids in studies.values() for grid in grids}
    assert len(names) == 6
    assert all(archive.url and archive.md5 for name in names for archive in DATASETS[name].archives)


def test_orchards_sets_have_tonics_addresses():
    from tonic.datasets import NCALTECH101, NMNIST

    ours = [(each.url, each.md5) for name in ("n_mnist", "n_caltech101") for each in DATASETS[name].archives]
    assert ours == [
        (NMNIST.train_url, NMNIST.train_md5),
        (NMNIST.test_url, NMNIST.test_md5),
        (NCALTECH101.url, NCALTECH101.file_md5),
    ]
