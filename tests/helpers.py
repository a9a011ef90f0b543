"""Small cells run in this process, and small files in each data set's true format."""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

import h5py
import numpy as np
import torch
import yaml
from PIL import Image

from spikeleak.config.cell import data_id
from spikeleak.config.paths import Layout
from spikeleak.config.plan import load_plan
from spikeleak.data.datasets import DATASETS
from spikeleak.data.prepare import prepare
from spikeleak.data.records import Records
from spikeleak.data.sources import OwnData, Source
from spikeleak.graph.bundles import bundles
from spikeleak.graph.progress import Progress
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.dispatch import Job
from spikeleak.migrate import before_run

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
SMALL = {"records": 120, "width": 0.125, "epochs": 2, "time_steps": 3, "dropout": 0.1, "learning_rate": 0.005}


def plan_of(config):
    Path("config.yaml").write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))
    return load_plan(Path("config.yaml"))


def study(**settings):
    return plan_of({"studies": {"s": settings}})


def run_task(plan, task):
    """What a rule does, without a process of its own."""
    getattr(Job(plan.layout, Path(plan.config.data), Path("config.yaml"), 1, 1), task.rule)(*task.arguments)


def run_bundle(plan, bundle):
    for step in bundle.order.steps:
        run_task(plan, replace(bundle.leader, arguments=step.arguments))


def jobs_in_order(tasks):
    """Each bundle after those that it reads from."""
    found = bundles(tasks)
    maker = {path: n for n, bundle in enumerate(found) for task in bundle.tasks for path in task.outputs}
    needs = {n: [maker[path] for path in bundle.job.inputs if path in maker] for n, bundle in enumerate(found)}
    return [found[n] for n in TopologicalSorter(needs).static_order()]


def prepared(plan):
    progress = Progress(plan)
    for task in progress.tasks:
        if task.rule == "prepare" and not progress.usable(task.outputs[0]):
            run_task(plan, task)
    return plan


def bench_of(device=CPU, **settings):
    plan = prepared(study(**SMALL | settings))
    return JobContext(plan.entries[0].cell, plan.layout, device)


def run_stages(plan):
    """Every job that must run, short of gathering."""
    progress = Progress(plan)
    chosen = progress.to_run()
    before_run(progress)
    for bundle in jobs_in_order(chosen):
        if bundle.leader.rule != "gather":
            run_bundle(plan, bundle)
    return plan


def load(name, data="data", **own):
    source, layout = Source(name=name, own=OwnData(**own) if own else None), Layout(Path("results"))
    prepare(source, Path(data), layout.data(data_id(source)), threads=2)
    return Records(layout.data(data_id(source)))


def random_events(rng, size, count=200):
    t = np.sort(rng.integers(0, 300_000, count))
    return t, rng.integers(size[1], size=count), rng.integers(size[0], size=count), rng.integers(2, size=count)


def atis(t, x, y, p):
    return np.stack([x, y, p << 7 | t >> 16, t >> 8 & 255, t & 255], 1).astype(np.uint8).tobytes()


def aedat2(t, x, y, p):
    words = np.stack([y << 8 | x << 1 | p, t], 1).astype(">u4")
    return b"#!AER-DAT2.0\r\n# This is a raw AE data file - do not edit\r\n" + words.tobytes()


def aedat3(t, x, y, p):
    content = (
        b"#!AER-DAT3.1\r\n#Format: RAW\r\n#!END-HEADER\r\n"
        + struct.pack("<HHIIIIII", 0, 1, 8, 4, 0, 1, 1, 1)
        + bytes(8)
    )
    for words in np.array_split(np.stack([x << 17 | y << 2 | p << 1 | 1, t], 1).astype("<u4"), 3):
        content += struct.pack("<HHIIIIII", 1, 1, 8, 4, 0, *[len(words)] * 3) + words.tobytes()
    return content


def heidelberg(trains, labels, speakers=None, time_type=np.float16):
    """An HDF5 file in SHD's layout, from each record's times and units."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for column, (name, dtype) in enumerate((("times", time_type), ("units", np.uint16))):
            lists = file.create_dataset(f"spikes/{name}", len(trains), h5py.vlen_dtype(dtype))
            for row, train in enumerate(trains):
                lists[row] = np.asarray(train[column], dtype)
        file["labels"] = np.asarray(labels, np.uint16)
        if speakers is not None:
            file["extra/speaker"] = speakers
    return buffer.getvalue()


def random_trains(rng, records, channels, count=60):
    return [(np.sort(rng.random(count)), rng.integers(channels, size=count)) for _ in range(records)]


def picture(pixels, kind="JPEG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return buffer.getvalue()


def write(root, files):
    for name, content in files.items():
        (Path(root) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(root) / name).write_bytes(content)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def _idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()


def sample_files(name, each=12):
    """An extracted copy of a built-in data set, with `each` records in each of two classes."""
    rng, size = np.random.default_rng(0), DATASETS[name].shape[1:]
    slots = [(label, number) for label in range(2) for number in range(each)]
    if name == "mnist":
        arrays = {"images-idx3": rng.integers(256, size=(each, 28, 28)), "labels-idx1": np.arange(each) % 2}
        return {
            f"MNIST/raw/{part}-{kind}-ubyte": _idx(array)
            for part in ("train", "t10k")
            for kind, array in arrays.items()
        }
    if name == "cifar10":
        batches = (
            {"data": rng.integers(256, size=(each, 3072), dtype=np.uint8), "labels": [0, 1] * (each // 2)} for _ in "ab"
        )
        return {
            f"cifar-10-batches-py/{file}": pickle.dumps(next(batches), 2) for file in ("data_batch_1", "test_batch")
        }
    if name == "caltech101":
        shapes = {"ant": (30, 40, 3), "lamp": (50, 35), "BACKGROUND_Google": (9, 9)}
        return {
            f"101_ObjectCategories/{label}/image_{number:04}.jpg": picture(
                rng.integers(256, size=shape, dtype=np.uint8)
            )
            for label, shape in shapes.items()
            for number in range(each)
        }
    if name == "cifar10_dvs":
        return {f"{('bird', 'cat')[c]}/cifar10_{c}_{n}.aedat": aedat2(*random_events(rng, size)) for c, n in slots}
    if name == "dvs_gesture":
        files = {}
        for part in ("train", "test"):
            spans = "".join(f"{2 - n % 2},{n * 300_000 // each},{(n + 1) * 300_000 // each}\n" for n in range(each))
            files[f"DvsGesture/trials_to_{part}.txt"] = f"{part}_led.aedat\n\n".encode()
            files[f"DvsGesture/{part}_led.aedat"] = aedat3(*random_events(rng, size, 100 * each))
            files[f"DvsGesture/{part}_led_labels.csv"] = f"class,startTime_usec,endTime_usec\n{spans}".encode()
        return files
    if name in ("shd", "ssc"):
        records = 2 * each // len(DATASETS[name].unpacked)
        speakers = np.arange(records) // 3 if name == "shd" else None
        return {
            file: heidelberg(random_trains(rng, records, 700), np.arange(records) % 2, speakers)
            for file in DATASETS[name].unpacked
        }
    if name == "purchase100":
        rows = (",".join(map(str, [label + 1, *rng.integers(2, size=600)])) for label, _ in slots)
        return {"dataset_purchase": "\n".join(rows).encode()}
    folders = ("Train", "Test") if name == "n_mnist" else ("Caltech101",) * 2
    return {f"{folders[n % 2]}/{c}/{n:05}.bin": atis(*random_events(rng, size)) for c, n in slots}


def sample_archives(name):
    """The same, packed as its publisher packs it."""
    files, archives = sample_files(name), [archive.name for archive in DATASETS[name].archives]
    if name in ("shd", "ssc"):
        return {f"{file}.zip": zipped({file: content}) for file, content in files.items()}
    if name == "mnist":
        return {f"{file}.gz": gzip.compress(content) for file, content in files.items()}
    if name == "caltech101":
        return {archives[0]: zipped({"caltech-101/101_ObjectCategories.tar.gz": tarred(files)})}
    if not archives[0].endswith(".zip"):
        return {archives[0]: tarred(files)}
    return {each: zipped({f: c for f, c in files.items() if f.startswith(each[:-4] + "/")}) for each in archives}
