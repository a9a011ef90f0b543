"""NIR graphs, against the libraries that write them and against traces worked out by hand."""

import math
import shutil
from pathlib import Path

import h5py
import nir
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import spikeleak
from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.errors import InputError
from spikeleak.jobs.check import check
from spikeleak.jobs.extract import extract
from spikeleak.jobs.train import train_pair
from spikeleak.networks.models.building import build
from spikeleak.networks.models.nir_graph import graph_of
from spikeleak.networks.models.weights import restore
from spikeleak.networks.queries.activity import activity
from spikeleak.networks.recipe import Recipe
from spikeleak.storage import read_arrays
from spikeleak.store.dp_claims import claims
from tests.helpers import bench_of, load, prepared, study

SINABS = {"v_reset": None, "multi_spike": True}
OWN = {"target_members": "members.txt", "protocol": "pool", "pool_size": 2, "attacks": ["loss"]}


def written(*nodes, name="g.nir", **more):
    """A chain of nodes as they lie in a file, which no version of `nir` can refuse to write."""
    named = {str(number): node for number, node in enumerate(nodes)}
    edges = [(str(number), str(number + 1)) for number in range(len(nodes) - 1)] + more.pop("edges", [])

    def put(group, content):
        for key, value in content.items():
            put(group.create_group(key), value) if isinstance(value, dict) else group.create_dataset(key, data=value)

    with h5py.File(name, "w") as file:
        put(file, {"node": {"type": "NIRGraph", "nodes": named, "edges": edges, **more}})
    return name


def node(kind, **fields):
    return {"type": kind, **fields}


def lif(size, **more):
    fields = {"tau": 2e-3, "r": 2.0, "v_leak": 0.0, "v_threshold": 1.0} | more
    return node("LIF", **{name: np.full(size, value) for name, value in fields.items()})


def digits(seed=0, gain=0.3, inputs=64, outputs=10, middle=None, **more):
    rng = np.random.default_rng(seed)
    return written(
        node("Input", shape=[inputs]),
        node("Affine", weight=gain * rng.normal(size=(32, inputs)), bias=rng.normal(size=32) / 10),
        middle or lif(32),
        node("Affine", weight=gain * rng.normal(size=(outputs, 32)), bias=np.zeros(outputs)),
        lif(outputs),
        node("Output", shape=[outputs]),
        **{"metadata": {"dt": 1e-3}} | more,
    )


def ours(path, x, dt=None, **options):
    recipe = Recipe(model=str(path), model_options={"dt": dt} if dt else {}, neuron_options=options)
    graph = graph_of(recipe, tuple(x.shape[2:]))
    graph.load_state_dict(graph.state_in(Path(path)))
    with torch.no_grad():
        return graph(x)


def agree(found, theirs):
    assert 0.01 < (theirs > 0).float().mean() < 0.9
    assert torch.equal(found, theirs.float())


def linear(of):
    layer = nn.Linear(*of.weight.shape[::-1])
    layer.load_state_dict({"weight": torch.tensor(of.weight), "bias": torch.tensor(of.bias)})
    return layer


@torch.no_grad()
def stepped(net, x):
    state, outputs = None, []
    for step in x:
        output, state = net(step, state)
        outputs.append(output)
    return torch.stack(outputs)


@pytest.mark.parametrize(
    ("neurons", "by_hand"),
    [
        (node("I", r=[3.0]), [1.5, 3, 4.5]),
        (node("LI", tau=[1.0], r=[2.0], v_leak=[-1.0]), [0, 0.5, 0.75]),
        (node("CubaLI", tau_syn=[1.0], tau_mem=[2.0], r=[4.0], v_leak=[0.0], w_in=[2.0]), [1, 2.25, 3.4375]),
        (node("IF", r=[1.0], v_threshold=[1.0]), [0, 0, 1, 0, 0, 1]),  # reaching the threshold is not enough
        (lif(1, tau=1.0, v_threshold=1.2, v_reset=-2.0), [0, 1, 0, 0, 1, 0]),  # 1, 1.5, 0, 1, 1.5, 0
        (lif(1, tau=np.inf, r=np.inf, v_threshold=2.5), [0, 0, 1, 0, 0, 1]),  # snnTorch's beta of 1
    ],
)
def test_traces_by_hand(neurons, by_hand):
    path = written(node("Input", shape=[1]), neurons, node("Output", shape=[1]), metadata={"dt": 0.5})
    assert ours(path, torch.ones(len(by_hand), 1, 1)).flatten().tolist() == by_hand


def test_branches_add_up_and_filters_and_scales_are_applied():
    sizes = {"stride": 1, "padding": "same", "dilation": 1, "groups": 1}
    path = written(
        node("Input", shape=[1, 3]),
        node("Conv1d", weight=[[[1.0, 0, 0]]], bias=[0.5], **sizes),
        node("Scale", scale=[[1.0, 2, 3]]),
        node("Flatten", start_dim=0, end_dim=-1),
        node("Output", shape=[3]),
        edges=[("0", "3")],
    )
    assert ours(path, torch.tensor([[[1.0, 2, 3]]])).tolist() == [[[1 + 0.5, 2 + 3, 3 + 7.5]]]


def test_norses_real_neuron(real_data):
    norse = pytest.importorskip("norse.torch")
    x = (torch.rand(300, 4, 1) < 0.2).float()
    cell = norse.LIFBoxCell(norse.LIFBoxParameters(torch.tensor(400.0), v_th=torch.tensor(0.1)), dt=1e-4)
    agree(ours(real_data / "nir/lif_norse.nir", x, 1e-4), stepped(cell, x))


@torch.no_grad()
def test_the_real_recurrent_braille_reader_against_snntorch(real_data):
    snn, path = pytest.importorskip("snntorch"), real_data / "nir/braille_noDelay_bias_zero.nir"
    nodes, x = nir.read(path).nodes, (torch.rand(100, 8, 12) < 0.1).float()
    usual = {"reset_mechanism": "zero", "reset_delay": False}
    hidden, last = snn.Synaptic(0.55, 0.9, **usual), snn.Synaptic(0.5, 0.55, **usual)
    into, out, back = (linear(nodes[name]) for name in ("fc1", "fc2", "lif1.w_rec"))
    spikes, theirs = torch.zeros(8, 38), []
    for step in x:
        spikes = hidden(into(step) + back(spikes))[0]
        theirs.append(last(out(spikes))[0])
    agree(ours(path, x, 1e-4), torch.stack(theirs))


@pytest.mark.slow
def test_the_real_cnn_against_sinabs_and_on_n_mnist(real_data):
    sinabs, path = pytest.importorskip("sinabs"), real_data / "nir/cnn_sinabs.nir"
    records = load("n_mnist", real_data)
    test = np.flatnonzero(records.table["part"] == "test")

    def frames(rows, steps):
        return torch.tensor(records.read(rows, steps, "count", counts_as=np.float32)).transpose(0, 1)

    graph = nir.read(path)
    for each in graph.nodes.values():
        if isinstance(each, nir.IF):
            each.v_threshold = torch.tensor(each.v_threshold)
    x = frames(test[::20], 16)
    with torch.no_grad():
        theirs = sinabs.from_nir(graph, num_timesteps=16)(x.transpose(0, 1).flatten(0, 1))[0]
    agree(ours(path, x, v_min=-1, **SINABS), theirs.unflatten(0, (-1, 16)).transpose(0, 1))
    steps = study(dataset="n_mnist", model=str(path)).entries[0].cell.settings.time_steps
    predicted = torch.cat([ours(path, frames(some, steps)).sum(0).argmax(1) for some in np.split(test, 10)])
    assert (predicted.numpy() == records.labels[test]).mean() >= 0.96


@torch.no_grad()
def test_an_export_of_snntorch(monkeypatch):
    snn, export = pytest.importorskip("snntorch"), pytest.importorskip("snntorch.export_nir")
    if "v_reset" not in nir.LIF.__dataclass_fields__:  # Sinabs holds `nir` at a version before that field
        for kind in (nir.LIF, nir.CubaLIF):
            monkeypatch.setattr(nir, kind.__name__, lambda v_reset, kind=kind, **fields: kind(**fields))
    usual = {"reset_mechanism": "zero", "reset_delay": False, "init_hidden": True}
    maps, last = torch.ones(3, 3, 3), torch.ones(4)
    net = nn.Sequential(
        nn.Conv2d(2, 3, 3),
        nn.AvgPool2d(2),
        snn.Leaky(0.5 + 0.4 * torch.rand(3, 3, 3), 0.3 * maps, **usual),
        nn.Flatten(),
        nn.Linear(27, 6),
        snn.RLeaky(0.8, linear_features=6, threshold=0.3, **usual),
        nn.Linear(6, 4, bias=False),
        snn.Synaptic(0.6 * last, 0.7 * last, 0.3 * last, **usual),
    )
    nodes = [export._extract_snntorch_module(layer) for layer in net]
    nodes[0].input_shape, nodes[3].input_type = (8, 8), {"input": np.array([3, 3, 3])}
    nodes = [nir.Input(np.array([2, 8, 8])), *nodes, nir.Output(np.array([4]))]
    named = {str(number): each for number, each in enumerate(nodes)}
    nir.write("g.nir", nir.NIRGraph(named, [(str(n), str(n + 1)) for n in range(len(nodes) - 1)]))
    x = 3 * torch.rand(30, 5, 2, 8, 8)
    agree(ours("g.nir", x, 1e-4), torch.stack([net(step) for step in x]))


def test_an_export_of_norse():
    norse = pytest.importorskip("norse.torch")
    cells = [
        norse.LIFBoxCell(norse.LIFBoxParameters(torch.tensor(rate), v_th=torch.tensor(0.1))) for rate in (2e2, 4e2)
    ]
    net, x = norse.SequentialState(nn.Linear(8, 9), cells[0], nn.Linear(9, 4), cells[1]), torch.rand(40, 5, 8)
    nir.write("g.nir", norse.to_nir(net, x[0, :1], dt=1))
    agree(ours("g.nir", x, 1e-3), stepped(net, x))


@torch.no_grad()
def test_an_export_of_sinabs():
    sinabs = pytest.importorskip("sinabs")
    sl, steps = sinabs.layers, {"num_timesteps": 20}
    net = nn.Sequential(
        nn.Conv2d(2, 3, 3, bias=False),
        sl.IAFSqueeze(**steps),
        sl.SumPool2d(2),
        nn.Flatten(),
        nn.Linear(27, 4),
        sl.IAFSqueeze(**steps),
    )
    x = 5 * torch.rand(20, 5, 2, 8, 8)
    theirs = net(x.transpose(0, 1).flatten(0, 1)).unflatten(0, (5, 20)).transpose(0, 1)
    graph = sinabs.to_nir(net, x[:, 0])
    graph.infer_types()
    nir.write("g.nir", graph)
    assert theirs.max() > 1
    agree(ours("g.nir", x, **SINABS), theirs)


def test_new_weights_follow_from_nothing_but_the_size_of_the_files_and_under_dp_not_from_that():
    def drawn(seed, gain, **more):
        torch.manual_seed(0)
        digits(seed, gain)
        return graph_of(Recipe(model="g.nir", **more), (1, 8, 8)).state_dict()

    first, other, larger = drawn(0, 0.3), drawn(2, 0.3), drawn(0, 3)
    torch.testing.assert_close(first["nodes.1.weight"], other["nodes.1.weight"], rtol=0.05, atol=0)
    assert float(larger["nodes.1.weight"].std()) == pytest.approx(3, rel=0.1)
    assert not first["nodes.1.bias"].any() and "nodes.3.bias" not in first
    torch.testing.assert_close(drawn(0, 0.3, dp_epsilon=1), drawn(2, 3, dp_epsilon=1), rtol=0, atol=0)


@pytest.mark.parametrize("public", [False, True])
def test_a_graph_gets_an_epsilon_only_on_the_users_word(public):
    bench = bench_of(model=digits(), dp_epsilon=4, records=16, epochs=1, batch_size=8, public_weights=public)
    train_pair(bench, 0)
    found = claims(bench.cell, bench.layout)
    assert (found["epsilon_claimed"] is not None) == public
    assert public or "model: g.nir gives the neurons constants" in found["no_epsilon_because"]


def test_a_recurrent_graph_trains_shows_its_insides_and_loads_without_its_file():
    rng = np.random.default_rng(0)
    digits()
    with h5py.File("g.nir", "a") as file:
        file["node/nodes/back/type"], file["node/nodes/back/weight"] = "Linear", rng.normal(size=(32, 32)) / 10
        edges = [*file["node/edges"].asstr()[()].tolist(), ["2", "back"], ["back", "2"]]
        del file["node/edges"]
        file["node/edges"] = edges
    bench = bench_of(model="g.nir", records=600, epochs=8, time_steps=4, learning_rate=0.01)
    train_pair(bench, 0)
    extract(bench, OUTPUTS, ["0a"])
    found = read_arrays(bench.layout.features(bench.cell.features(OUTPUTS), "0a"))[0]
    assert (found["outputs"].argmax(1) == bench.membership.labels).mean() > 0.7
    assert np.corrcoef(found["membrane"].ravel(), found["outputs"].ravel())[0, 1] > 0.5
    weights, some = bench.layout.weights(bench.cell.model("0a")), np.arange(8)
    counts = activity(bench.network(weights), bench.inputs, some)["spike counts"]
    np.testing.assert_allclose(counts[:, 4:].sum(1), 4 * found["outputs"][some].sum(1))
    assert counts.shape == (8, 8) and "nodes.3.weight" in load_file(weights)
    Path("g.nir").unlink()
    rates = spikeleak.load_model(weights.parent)(bench.inputs.batch(some)).mean(0)
    np.testing.assert_array_equal(rates.detach(), found["outputs"][some])


def test_another_file_gives_other_models_and_audited_weights_bring_their_graph():
    Path("members.txt").write_text("0\n1")
    before = study(target_weights=digits(), **OWN).entries[0].cell
    assert before.settings.model == "g.nir"
    assert study(target_weights=digits(seed=1), **OWN).entries[0].cell.family != before.family


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        ({"middle": node("Delay", delay=np.ones(32))}, {}, r"model: g\.nir: node '2' is a Delay, which .* cannot run"),
        ({"middle": node("Izhikevich")}, {}, "node '2' is a Izhikevich"),
        ({"middle": lif(32, refractory=1)}, {}, r"node '2' \(LIF\) has a refractory"),
        ({"middle": lif(32, r=np.nan)}, {}, "NaN or infinite values in its r"),
        ({"middle": lif(31) | {"r": np.arange(31)}}, {}, r"node '2' \(LIF\) failed on inputs of shape \[32\]"),
        ({"edges": [("2", "9")]}, {}, "names the node '9'"),
        ({"inputs": 63}, {}, r"takes inputs of shape \[63\] .* are \[1, 8, 8\]"),
        ({"outputs": 7}, {}, r"outputs of shape \[3, 2, 7\]. Expected \[3, 2, 10\]"),
        ({"metadata": {}}, {}, "node '2' .*does not say how long a step is"),
        ({}, {"model_options": {"dt": 1}}, "shorter than the step of 1"),
        ({}, {"model_options": {"step": 1}}, "model_options.step: a NIR graph has no such option"),
        ({}, {"model": "absent.nir"}, "absent.nir: is missing"),
        ({}, {"model": "config.nir"}, "config.nir: is not an HDF5 file"),
        ({}, {"model": "cnn", "target_weights": "g.nir", **OWN}, "is a NIR graph.*`model: g.nir`"),
        ({}, {"model": "mlp", "target_weights": "g.h5", **OWN}, "is an HDF5 file, such as a NIR graph"),
        ({}, {"target_weights": "other.nir", **OWN}, "v_threshold of node '2' is 0.5 there and 1.0 in the model"),
    ],
)
def test_faults_are_named_before_anything_trains(graph, settings, message):
    shutil.copy(digits(**graph), "g.h5")
    digits(middle=lif(32, v_threshold=0.5), name="other.nir")
    Path("config.nir").write_text("text")
    Path("members.txt").write_text("\n".join(map(str, range(0, 1797, 2))))
    with pytest.raises(InputError, match=rf"studies\.s\..*{message}"):
        check(prepared(study(**{"model": "g.nir", "time_steps": 3} | settings)))


def test_the_membrane_is_read_before_the_reset():
    identity = node("Linear", weight=np.eye(2))
    path = written(node("Input", shape=[2]), identity, lif(2, tau=2.0), node("Output", shape=[2]), metadata={"dt": 1})
    network = restore(build(Recipe(model=path, time_steps=3), (2,), 2), Path(path))
    found = network.observe(torch.tensor([0.8, 0.1]).expand(3, 1, 2)).potential
    assert found[:, 0, 0].tolist() == pytest.approx([0.8, 1.2, 0.8])
    assert math.isclose(found[2, 0, 1], 0.175, rel_tol=1e-6)


def train(model, dataset):
    x, labels = next(iter(torch.utils.data.DataLoader(dataset, len(dataset))))
    for _ in range(40):
        model.zero_grad()
        nn.functional.cross_entropy(5 * model(x.expand(3, *x.shape)).mean(0), labels).backward()
        for weight in model.parameters():
            weight.data -= 0.02 * weight.grad.sign()


def test_a_trainer_gets_the_graph_with_new_weights():
    bench = bench_of(model=digits(), trainer=f"{__name__}:train", protocol="pool")
    train_pair(bench, 0)
    network = bench.network(bench.layout.weights(bench.cell.model("0a")))
    members = np.flatnonzero(bench.membership.member[0])
    assert (network.answer(bench.inputs.batch(members)).argmax(1) == bench.inputs.labels[members]).float().mean() > 0.8
    in_file = network.stored.state_in(Path("g.nir"))["nodes.1.weight"]
    assert abs(np.corrcoef(in_file.ravel(), network.stored.nodes[1].weight.detach().ravel())[0, 1]) < 0.1
