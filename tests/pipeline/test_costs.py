"""What planning estimates, against real networks, prepared records and measured peaks; and what it refuses."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from typer.testing import CliRunner

from spikeleak.cli import app
from spikeleak.data.extent import extent
from spikeleak.data.sources import OwnData, Source
from spikeleak.errors import InputError
from spikeleak.estimates.cell_cost import Cost
from spikeleak.estimates.layer_sizes import anatomy
from spikeleak.estimates.memory_limits import refuse_what_cannot_fit
from spikeleak.graph.build import tasks
from spikeleak.networks.catalogue import MODELS
from spikeleak.networks.models.building import build
from spikeleak.networks.recipe import Recipe
from tests.helpers import atis, heidelberg, load, picture, plan_of, random_events, random_trains, study, write


@pytest.mark.parametrize("shape", [(3, 28, 28), (2, 70, 90)])
@pytest.mark.parametrize("model", MODELS)
def test_anatomy_is_the_real_networks(model, shape):
    recipe, units = Recipe(model=model, strategy="ann", width=0.25), []
    network = build(recipe, shape, 10).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.register_forward_hook(lambda _, __, output: units.append(output.numel()))
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, *shape))
    found = anatomy(recipe, shape)
    if model == "reservoir":  # planning only guesses, and its networks are all small
        assert 0.5 < found.parameters / sum(p.numel() for p in network.parameters()) < 2
        return
    assert found.parameters == sum(p.numel() for p in network.parameters() if p.dim() > 1)
    if model != "rnn":  # its recurrence does nothing in a first step
        assert (found.units, found.operations) == (sum(units), counter.get_total_flops())


@pytest.mark.parametrize(
    ("settings", "fast", "plain"),
    [
        ({"dataset": "n_mnist"}, 595, 2257),
        ({"dataset": "cifar10"}, 221, 1785),
        ({"dataset": "cifar10_dvs", "batch_size": 4}, 820, 5256),
        ({"dataset": "cifar10", "model": "vgg11"}, 730, 1548),
        ({"dataset": "cifar10", "model": "resnet18"}, 1564, 4506),
    ],
)
def test_memory_covers_the_peaks_that_the_speed_benchmark_measured(settings, fast, plain):
    for kernels, mebibytes in (("fast", fast), ("plain", plain)):
        cell = study(**settings, kernels=kernels).entries[0].cell
        above_imports = Cost(cell).training().host - 2500
        assert 1 < above_imports / (1.05 * mebibytes) < 3.5


def own_data(kind):
    rng, names = np.random.default_rng(0), [f"{'ab'[n % 2]}/{n}" for n in range(45)]
    if kind == "images":
        sides = [(9, 9) if n < 5 else (20, 30) for n in range(45)]
        files = {
            f"{name}.png": picture(np.zeros(side, np.uint8), "PNG") for name, side in zip(names, sides, strict=True)
        }
        write("own", files | {"a/notes.txt": b"", "a/.hidden.png": b""})
        return {"path": "own"}
    if kind == "recordings":
        write("own", {f"{name}.bin": atis(*random_events(rng, (10, 12), 300)) for name in names})
        return {"path": "own", "size": (10, 12)}
    if kind == "spike file":
        write(".", {"own.h5": heidelberg(random_trains(rng, 45, 17), np.arange(45) % 2)})
        return {"path": "own.h5"}
    if kind == "array file":
        np.savez("own.npz", x=rng.random((45, 20, 3)), y=np.arange(45) % 2)
        return {"path": "own.npz", "layout": "NTC"}
    write("own", {"a/notes.txt": b"", "b/notes.txt": b""})
    for name in names:
        columns = dict(zip("txyp", random_events(rng, (10, 12)), strict=True))
        arrays = {"events": columns, "spikes": {letter: columns[letter] for letter in "txp"}}
        np.savez(f"own/{name}.npz", **arrays.get(kind, {"frames": rng.random((4, 2, 5, 6))}))
    return {"path": "own"} | ({"size": (10, 12)} if kind == "events" else {})


@pytest.mark.parametrize("kind", ["images", "recordings", "events", "spikes", "frames", "spike file", "array file"])
def test_own_data_is_counted_as_it_is_later_prepared(kind):
    own = own_data(kind)
    found, records = extent(Source(name="own", own=OwnData(**own))), load("own", **own)
    assert (found.records, found.shape, found.bytes) == (45, records.shape, records.values.nbytes)


def test_plan_gives_a_folders_records_and_the_gpu_memory():
    own = own_data("images")
    write("own", {"a/0.png": b"a broken file is named later"})
    plan = plan_of({"datasets": {"own": own}, "studies": {"s": {"dataset": "own", "protocol": "pool", "epochs": 1}}})
    printed = CliRunner().invoke(app, ["plan"]).stdout
    assert "own has 45 records of 3 x 20 x 30" in printed
    assert "GB of GPU memory" in printed
    assert {task.cost.trained for task in tasks(plan) if task.rule == "train"} == {44}


def test_an_axis_of_epochs_costs_one_training(monkeypatch):
    monkeypatch.setattr("spikeleak.estimates.timing.seconds_per_record", lambda *_: (3600, 0))
    study(records=400, epochs=[1, 2, 5], attacks=["loss"])
    printed = CliRunner().invoke(app, ["plan", "--trial"]).stdout
    assert "2 runs of training make 6 models" in printed
    assert "About 1000.00 hours" in printed  # two models, 100 records, five epochs


@pytest.mark.parametrize(
    ("settings", "execution", "message"),
    [
        ({"model": "vgg11", "width": 16}, {}, r"studies.s.width: vgg11 .* 29\d GB of memory.* `width: 8.0`"),
        ({"model": "vgg11", "width": 16, "strategy": "conversion"}, {}, "studies.s.width"),
        ({"model": "mlp", "hidden": 65536}, {}, "studies.s.hidden: .* `hidden: 32768`"),
        ({"dataset": "cifar10", "batch_size": 15000}, {}, "studies.s.batch_size"),
        ({"dataset": "cifar10_dvs", "time_steps": 4096}, {}, "studies.s.time_steps"),
        ({"dataset": "caltech101", "stages": 1, "width": 2}, {}, r"studies.s.\w+: .* `stages: auto`"),
        ({"model": "vgg11", "protocol": "pool", "pool_size": 1024, "attacks": ["mico"]}, {}, "studies.s.pool_size"),
        ({"dataset": "cifar10_dvs"}, {"gpu_memory_gb": 16}, "GPU memory, .* `batch_size: 8`.*execution.gpu_memory_gb"),
        ({"dataset": "cifar10_dvs"}, {"max_memory_gb": 8}, "limit is 8 GB.*execution.max_memory_gb"),
    ],
)
def test_what_cannot_fit_is_refused_with_its_key_and_fix(settings, execution, message):
    plan = plan_of({"execution": execution, "studies": {"s": settings}})
    with pytest.raises(InputError, match=message):
        refuse_what_cannot_fit(plan, tasks(plan))
    refuse_what_cannot_fit(plan, [])  # finished results still open
    refuse_what_cannot_fit(plan, [task for task in tasks(plan) if task.rule == "attack"])  # and can be scored again
    refuse_what_cannot_fit(plan_of({"execution": {"max_memory_gb": 1e4}, "studies": {"s": settings}}))


@pytest.mark.parametrize("settings", [{}, {"model": "mlp"}, {"strategy": "ann"}, {"model": "nets:make"}])
def test_a_huge_sensor_is_refused(settings):
    Path("nets.py").touch()
    own = own_data("recordings") | {"size": [8192, 8192]}
    plan_of({"datasets": {"own": own}, "studies": {"s": {"dataset": "own", **settings}}})
    error = CliRunner().invoke(app, ["plan"]).exception
    assert str(error).startswith("config.yaml: datasets.own.size: ")
    assert "2 x 8192 x 8192" in str(error)


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 1e9},  # no larger than the records
        {"dataset": "n_caltech101", "model": ["cnn", "vgg11", "resnet18"], "kernels": ["fast", "plain"]},
        {"dataset": "caltech101", "strategy": "conversion", "time_steps": 256},
        {"dataset": "cifar10", "dp_epsilon": 4, "batch_size": 8192},
        {"dataset": "cifar10", "model": "nets:make", "batch_size": 4096},  # it may be tiny
    ],
)
def test_large_but_sensible_cells_pass(settings):
    Path("nets.py").touch()
    study(**settings)
    assert CliRunner().invoke(app, ["plan"]).exit_code == 0
