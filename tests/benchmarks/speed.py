"""Our kernels against stock SpikingJelly and snnTorch, each with and without torch.compile.

    python -m tests.benchmarks.speed DATA [--only NAME ...] [--contenders NAME ...] [--threads 1] [--device cuda]

DATA is a data folder with cifar10, n_mnist, n_caltech101 and people/spoken_digits.h5. Each contender has a process of
its own, so that its peak memory is its own. They take turns on the same batches, from the same partly trained weights.
A step includes reading its records. On one CPU thread the clock is CPU time, which leaves out the wait for a core.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from spikeleak.data.prepare import prepare
from spikeleak.data.records import Records
from spikeleak.data.sources import OwnData, Source
from spikeleak.networks.catalogue import MODELS
from spikeleak.networks.kernels.dense import multiply
from spikeleak.networks.models.building import build
from spikeleak.networks.recipe import Recipe
from tests.benchmarks.rivals import CONTENDERS, ours, sequence


class Workload(NamedTuple):
    recipe: Recipe
    dataset: str
    head_start: int  # steps of training before the timing, so that spike rates are realistic
    round_: int = 1  # steps that a contender takes in a row


def on_speech(model):
    recipe = Recipe(model=model, time_steps=100, framing="time", **MODELS[model].defaults)
    return Workload(recipe, "spoken_digits", 150, 47)  # an epoch of half the recordings


WORKLOADS = {
    "rnn-speech": on_speech("rnn"),
    "mlp-speech": on_speech("mlp"),
    "cnn-n_mnist": Workload(Recipe(stages=2, hidden=2048), "n_mnist", 30),
    "cnn-cifar10": Workload(Recipe(stages=4, hidden=2048), "cifar10", 30),
    # CIFAR10-DVS's shape is filled with real N-Caltech101 recordings, cropped to 128 x 128.
    "cnn-dvs_shape": Workload(Recipe(stages=4, hidden=2048, batch_size=4), "n_caltech101", 12),
    "vgg11-cifar10": Workload(Recipe(model="vgg11"), "cifar10", 15),
    "resnet18-cifar10": Workload(Recipe(model="resnet18"), "cifar10", 8),
}


def prepared(dataset, data, scratch):
    own = OwnData(path=str(data / "people/spoken_digits.h5")) if dataset == "spoken_digits" else None
    if not (scratch / dataset).exists():
        prepare(Source(name=dataset, own=own), data, scratch / dataset)
    return scratch / dataset


@cache
def batch_rows(records, size, number):
    return np.random.default_rng(number).integers(records, size=size)


def read(store, recipe, number, device):
    """The records and targets of the batch with this number."""
    rows = batch_rows(len(store), recipe.batch_size, number)
    x = torch.from_numpy(store.read(rows, recipe.time_steps, recipe.framing, np.float32)[..., :128, :128]).to(device)
    return x / 255 if store.kind == "images" else x.float(), torch.eye(10)[store.labels[rows] % 10].to(device)


def memory(field):
    return 1024 * int(
        next(line for line in Path("/proc/self/status").read_text().splitlines() if field in line).split()[1]
    )


def seconds(function, device):
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    function()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return clock() - start


def contend(contender, name, folder, weights_file, options, pipe):
    """Take a turn whenever asked, and answer with the seconds of a step and the peak memory."""
    torch.set_num_threads(options.threads)
    torch.backends.cudnn.allow_tf32 = False
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much of torch
    (recipe, _, _, round_), store, device = WORKLOADS[name], Records(folder), options.device
    cuda, weights = device.type == "cuda", torch.load(weights_file, device)
    network = build(recipe, read(store, recipe, 0, device)[0].shape[-len(store.shape) :], 10).to(device)
    network.load_state_dict(weights)
    imports = memory("VmRSS") - 2 * sum(tensor.nbytes for tensor in weights.values()) * (not cuda)
    del weights
    step, query = CONTENDERS[contender](network, recipe, device)

    def take(numbers):
        for number in numbers:
            x, targets = read(store, recipe, number, device)
            step(x, targets) if torch.is_grad_enabled() else query(x)

    for training, round_number in iter(pipe.recv, None):
        network.train(training)
        numbers = [round_number * round_ + each for each in range(round_)] * (20 if cuda else 1)
        for number in numbers:
            read(store, recipe, number, device)  # as in every epoch but the first, events have been counted before
        with torch.set_grad_enabled(training):
            taken = seconds(partial(take, numbers), device) / len(numbers)
        pipe.send((taken, torch.cuda.max_memory_allocated() if cuda else memory("VmHWM") - imports))


def partly_train(name, folder, weights_file, options):
    """Save the starting weights, and return the share of the weighted layers' inputs that are spikes."""
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    (recipe, _, head_start, _), store, device = WORKLOADS[name], Records(folder), options.device
    sample = read(store, recipe, 0, device)[0][:2]
    network = build(recipe, sample.shape[-len(store.shape) :], 10).to(device)
    step, _ = ours(network, recipe, device)
    for number in range(head_start):
        step(*read(store, recipe, 1000 + number, device))
    torch.save({key: tensor.contiguous() for key, tensor in network.state_dict().items()}, weights_file)
    layers = []  # the operations of each, and the density of its input

    def note(module, given, out):
        layers.append((out.numel() * module.weight[0].numel(), float((given[0] != 0).float().mean())))

    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.register_forward_hook(note)
    with torch.no_grad():
        network.rest()
        network.body(sequence(recipe, sample))
    operations, density = np.array(layers[1:]).T
    return np.average(density, weights=operations)


def matrix_peak(device):
    """The best float32 rate of torch's matrix product, its convolution and our dense kernel."""
    a, w = (
        torch.randn(4096 if device.type == "cuda" else 1024, 2048, device=device),
        torch.randn(512, 512, 1, 1, device=device),
    )
    image = torch.randn(16, 32, 32, 512, device=device).permute(0, 3, 1, 2)
    trials = [(lambda: a @ a.T, 2 * len(a) ** 2 * 2048), (lambda: torch.conv2d(image, w), 2 * image.numel() * 512)]
    if device.type == "cpu":
        left, table = torch.randn(256, 16, 512).numpy(), np.arange(256)[:, None]
        trials.append((lambda: multiply(left, table, w.view(1, 512, 512).numpy()), 2 * left.size * 512))
    return max(operations / seconds(function, device) for function, operations in trials for _ in range(10))


def compare(pipes, training, rounds):
    """For each contender: its median seconds a step, the median of its time over ours, and its peak memory."""
    turns = {contender: [] for contender in pipes}
    for number in range(2):  # all warm up at once, because compiling takes minutes
        for pipe in pipes.values():
            pipe.send((training, number))
        for pipe in pipes.values():
            pipe.recv()
    for number in range(2, 2 + rounds):
        for contender, pipe in pipes.items():
            pipe.send((training, number))
            turns[contender].append(pipe.recv())
    times = {contender: np.array([taken for taken, _ in each]) for contender, each in turns.items()}
    return {
        contender: (
            statistics.median(each),
            statistics.median(each / times.get("ours", np.nan)),
            turns[contender][-1][1],
        )
        for contender, each in times.items()
    }


def measure(name, options, scratch):
    workload, context = WORKLOADS[name], multiprocessing.get_context("spawn")
    start = name, prepared(workload.dataset, options.data, scratch), scratch / "weights.pt", options
    with context.Pool(1) as pool:  # apart, so that its memory goes back
        density = pool.apply(partly_train, start)
    pipes = {}
    for contender in options.contenders:
        pipes[contender], theirs = context.Pipe()
        context.Process(target=contend, args=(contender, *start, theirs)).start()
        theirs.close()
    for work in options.work:
        for contender, (taken, ratio, peak) in compare(pipes, work == "training", options.rounds).items():
            rate = workload.recipe.batch_size / taken
            print(
                f"{name:17} {work:11}{contender:18}{rate:9.1f}{ratio:13.2f}{peak / 2**20:9.0f}{density:9.0%}",
                flush=True,
            )
    for pipe in pipes.values():
        pipe.send(None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--work", nargs="+", choices=("training", "extraction"), default=["training", "extraction"])
    options = parser.parse_args()
    print(f"{options.device}, threads: {options.threads}")
    print(f"{'':47}{'records/s':>9}{'time / ours':>13}{'peak MiB':>9}{'density':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            measure(name, options, Path(scratch))


if __name__ == "__main__":
    main()
