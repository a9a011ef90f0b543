"""Built-in data sets, from small files in their true formats and from real samples."""

import dataclasses
import hashlib
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from spikeleak.data import files
from spikeleak.data.datasets import DATASETS, Archive
from spikeleak.data.sources import Source
from spikeleak.errors import InputError
from tests.helpers import aedat2, load, random_events, sample_archives, sample_files, write

STORED = [name for name, data in DATASETS.items() if data.archives]


def declare(monkeypatch, name, packed):
    archives = [Archive(each.name, hashlib.md5(packed[each.name]).hexdigest()) for each in DATASETS[name].archives]
    monkeypatch.setitem(DATASETS, name, dataclasses.replace(DATASETS[name], archives=tuple(archives)))


@pytest.mark.parametrize("name", STORED)
def test_archives_and_extracted_folders_give_the_same_records(here, monkeypatch, name):
    write(f"extracted/{name}", sample_files(name))
    extracted = load(name, "extracted")
    table, values = extracted.table, np.array(extracted.values)
    write(f"packed/{name}", packed := sample_archives(name))
    declare(monkeypatch, name, packed)
    store = load(name, "packed")
    assert (len(store), len(store.classes), store.shape) == (24, 2, DATASETS[name].shape)
    assert store.table.equals(table)
    assert (store.values == values).all()
    assert store.facts.warnings == [f"{name}: this copy has 24 records; a complete one has {DATASETS[name].records:,}."]
    assert {p.relative_to(f"packed/{name}").as_posix(): p.read_bytes() for p in files.walk(Path("packed"))} == packed


def test_a_wrong_checksum_is_named_and_the_file_kept(here):
    write("data/cifar10", packed := sample_archives("cifar10"))
    with pytest.raises(InputError, match=r"cifar-10-python\.tar\.gz: its md5 checksum"):
        load("cifar10")
    assert Path("data/cifar10/cifar-10-python.tar.gz").read_bytes() == packed["cifar-10-python.tar.gz"]
    write("data/n_mnist", packed := sample_archives("n_mnist"))
    assert "Train.zip: its md5 checksum" in load("n_mnist").facts.warnings[0]
    write("data/n_mnist", {"Test.zip": packed["Test.zip"][:-30]})
    with pytest.raises(InputError, match=r"Test\.zip: its md5 checksum.*truncated"):
        load("n_mnist")


def test_missing_hand_downloads_say_what_from_where_and_into_where(here):
    with pytest.raises(InputError, match=r"DvsGesture\.tar\.gz from https://.* in data/dvs_gesture/"):
        load("dvs_gesture")


def test_tonics_copy_of_cifar10_dvs_gives_the_publishers_frames(here):
    faery = pytest.importorskip("faery")
    rng = np.random.default_rng(0)
    for name in ("bird/1", "bird/2", "cat/1"):
        t, x, y, p = random_events(rng, (128, 128))
        write("published/cifar10_dvs", {f"{name}.aedat": aedat2(t, 127 - x, 127 - y, 1 - p)})  # as a DVS128 counts
        events = np.zeros(len(t), faery.EVENTS_DTYPE)
        events["t"], events["x"], events["y"], events["on"] = t, x, y, p
        write("tonic/cifar10_dvs", {f"{name}.aedat4": b""})
        faery.events_stream_from_array(events, (128, 128)).to_file(f"tonic/cifar10_dvs/{name}.aedat4")
    published = load("cifar10_dvs", "published")
    frames = published.read(np.arange(3), 4, "count")
    converted = load("cifar10_dvs", "tonic")
    assert (converted.read(np.arange(3), 4, "count") == frames).all()
    assert "AEDAT 4, as tonic keeps it" in converted.facts.warnings[0]
    shutil.copytree("published", "tonic", dirs_exist_ok=True)
    assert load("cifar10_dvs", "tonic").fingerprint == published.fingerprint  # no recording counts twice


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("cifar10_dvs", "cat/1.npz"),
        ("n_mnist", "Train/0/1.npz"),
        ("n_caltech101", "Caltech101/ant/1.npy"),
        ("caltech101", "101_ObjectCategories/ant/1.mat"),
        ("cifar10", "cifar-10-batches-py/data_batch_1.bin"),
    ],
)
def test_a_copy_in_another_format_is_named(here, name, file):
    write(f"data/{name}", {file: b"other"})
    with pytest.raises(InputError, match=rf"data/{name}: its files \(1 \{Path(file).suffix}\) are not of the type"):
        load(name)


@pytest.mark.parametrize(
    ("row", "found"),
    [
        ([1] + [0] * 446, "446 features"),
        ([1] + [0] * 601, "601 features"),
        ([0] + [1] * 600, "classes from 0"),
        ([257] + [1] * 600, "to 257"),
        ([1] + [2] * 600, "features from . to 2"),
    ],
)
def test_another_purchase_table_is_refused(here, row, found):
    write("data/purchase100", {"dataset_purchase": ",".join(map(str, row)).encode()})
    with pytest.raises(InputError, match=f"dataset_purchase: expected .* found .*{found}"):
        load("purchase100")


def test_mnists_labels_must_belong_to_its_images(here):
    labels = "MNIST/raw/train-labels-idx1-ubyte"
    write("data/mnist", sample_files("mnist") | {labels: sample_files("mnist", 20)[labels]})
    with pytest.raises(InputError, match=r"\(12, 28, 28\), with 20 labels"):
        load("mnist")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("n_mnist", "Test/1/00003.bin"),
        ("cifar10_dvs", "cat/cifar10_1_3.aedat"),
        ("dvs_gesture", "DvsGesture/test_led.aedat"),
        ("mnist", "MNIST/raw/t10k-images-idx3-ubyte"),
        ("cifar10", "cifar-10-batches-py/test_batch"),
    ],
)
def test_a_truncated_file_is_named(here, name, file):
    content = sample_files(name)
    write(f"data/{name}", content | {file: content[file][:-3]})
    with pytest.raises(InputError, match=f"{file}: is truncated"):
        load(name)


def test_a_cifar_batch_cannot_run_code(here):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    write("data/cifar10", {"cifar-10-batches-py/test_batch": pickle.dumps(Trap())})
    with pytest.raises(InputError, match="mkdir"):
        load("cifar10")
    assert not Path("sprung").exists()


def test_the_fingerprint_follows_content_alone(here):
    write("data/n_mnist", sample_files("n_mnist"))
    source = Source(name="n_mnist")
    before = files.fingerprint(source, Path("data"))
    shutil.copytree("data", "moved", copy_function=shutil.copy)
    write("moved/n_mnist", {"Train/.DS_Store": b"x"})
    assert files.fingerprint(source, Path("moved")) == before
    path = Path("data/n_mnist/Train/0/00000.bin")
    times = path.stat()
    path.write_bytes(path.read_bytes()[5:] + path.read_bytes()[:5])
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert files.fingerprint(source, Path("data")) != before


@pytest.mark.parametrize(("name", "records"), [("caltech101", 505), ("n_caltech101", 5), ("n_mnist", 1100)])
def test_real_samples_load(here, real_data, name, records):
    store = load(name, real_data)
    assert len(store) >= records
    assert store.read(np.arange(5), 4, "count").shape[-3:] == DATASETS[name].shape


def test_real_images_equal_torchvision(here, real_data):
    from torchvision import datasets

    mnist, cifar = load("mnist", real_data), load("cifar10", real_data)
    theirs = datasets.MNIST(real_data / "mnist", train=False)
    assert (mnist.values[60_000:, 0] == theirs.data.numpy()).all()
    assert (mnist.table["label"][60_000:] == theirs.targets.numpy()).all()
    theirs = datasets.CIFAR10(real_data / "cifar10")
    assert (cifar.values[:50_000] == theirs.data.transpose(0, 3, 1, 2)).all()
    assert cifar.table["label"][:50_000].tolist() == theirs.targets
