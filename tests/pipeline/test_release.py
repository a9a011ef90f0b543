import json
import random
from pathlib import Path

import nir
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from typer.testing import CliRunner

import spikeleak
from spikeleak import cli
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs import release
from spikeleak.jobs.collect import collect
from spikeleak.migrate import before_run
from spikeleak.report import publish
from spikeleak.store.unused import unused
from tests.helpers import jobs_in_order, plan_of, run_bundle, run_stages
from tests.networks.other_libraries import in_norse

pytestmark = pytest.mark.slow
RELEASE = Path("results/release")
CLASSES = np.array(["*ill*", "well", "<unsure>"])


@pytest.fixture(autouse=True)
def records(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])
    monkeypatch.setattr("ssl.RAND_bytes", random.Random(0).randbytes)  # or a check would fail by luck now and then
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    x = (rng.normal(size=(600, 6)) + 2.5 * np.eye(6)[y]).astype(np.float32)
    np.savez("wards.npz", x=x, y=CLASSES[y], subject=[f"patient {number // 6}" for number in range(600)])
    return torch.from_numpy(x), CLASSES[y]


def configured(gate, **grid):
    shared = {"dataset": "wards", "model": "reservoir", "attacks": ["loss"]}
    datasets = {"wards": {"path": "wards.npz", "subjects": "subject"}}
    return plan_of({"datasets": datasets, "studies": {"ship": shared | grid}, "gate": gate, "release": "ship"})


def run(plan):
    """The rules that ran."""
    progress = Progress(plan)
    chosen = progress.to_run()
    before_run(progress)
    for job in jobs_in_order(chosen):
        run_bundle(plan, job)
    return {task.rule for task in chosen}


def gate():
    result = CliRunner().invoke(cli.app, ["gate"])
    return 2 if isinstance(result.exception, InputError) else result.exit_code, result.output


def files():
    return {path.name: path.read_bytes() for path in RELEASE.iterdir()}


def test_the_most_accurate_candidate_that_passes_is_trained_on_all_records_and_released(records):
    plan = configured({"auc": 0.72, "epsilon": 4}, dp_epsilon=["none", 0.1, 4, 8], dp_noise="secret", records=500)
    assert gate()[0] == 2
    run(plan)
    summary = pd.read_csv("results/tables/summary.csv").set_index("dp_epsilon")
    passing = summary[summary["passes_gate"]]
    assert set(passing.index) <= {0.1, 4} and gate()[0] == 1 and gate()[1].count("\n") == 4
    facts, card = json.loads(files()["artifact.json"]), files()["MODEL_CARD.md"].decode()
    assert facts["privacy"]["epsilon"] == passing["test_accuracy"].idxmax()
    assert facts["privacy"]["expected_batch"] == 600
    assert set(files()) == {"weights.safetensors", "MODEL_CARD.md", "model.nir", "artifact.json"}
    for said in ("for one record", "outside the guarantee", "People were not audited", "2.3 bits", "\\<unsure\\>"):
        assert said in card
    fingerprint = json.loads(next(Path("results/data").glob("*/artifact.json")).read_text())["fingerprint"]
    assert not any(text.encode() in content for content in files().values() for text in (fingerprint, "patient"))

    Path("results").rename("elsewhere")
    Path("wards.npz").unlink()
    model, (x, labels) = spikeleak.load_model("elsewhere/release"), records
    classes = model(x.expand(4, -1, -1)).mean(0).argmax(1)
    assert (np.sort(CLASSES)[classes] == labels).mean() > 0.6
    theirs = in_norse(nir.read("elsewhere/release/model.nir"), model.body[0](x.expand(4, -1, -1)))
    assert (theirs.argmax(1) == classes).float().mean() >= 0.99


def test_a_release_is_made_once_and_outlives_failures(monkeypatch):
    plan = configured({"epsilon": 4}, dp_epsilon=4, dp_unit="subject")
    run(plan)
    first, card = files(), RELEASE / "MODEL_CARD.md"
    assert "for one person" in card.read_text() and "100 people" in card.read_text()
    assert gate()[0] == 0 and not Progress(plan).to_run() and not unused(Progress(plan))

    card.write_text("edited")
    (RELEASE / "notes.txt").write_text("mine")
    assert not Progress(plan).to_run()
    before = files()
    configured({"epsilon": 9}, dp_epsilon=4, dp_unit="subject", strategy=["snn", "conversion"])
    assert "the last run had another config" in gate()[1] and "was skipped, and is not judged" in gate()[1]
    with pytest.raises(InputError, match=r"nothing is released. The nearest is .*: epsilon is 4, above 2"):
        run(configured({"epsilon": 2}, dp_epsilon=4, dp_unit="subject"))
    plan = configured({"epsilon": 5}, dp_epsilon=4, dp_unit="subject")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(release, "model_card", lambda *_: 1 / 0)
        run(plan)
    assert files() == before

    RELEASE.rename("results/.release-last")  # as a kill in the middle of the swap leaves it
    assert run(plan) == {"check", "release"}
    assert files()["weights.safetensors"] == first["weights.safetensors"]  # a second model would spend epsilon again
    assert files()["notes.txt"] == b"mine" and b"edited" in files().values() and "within 5" in card.read_text()


def test_seeded_noise_is_never_released_with_an_epsilon():
    with pytest.raises(InputError, match="its epsilon is not for release"):
        run(configured({"epsilon": 8}, dp_epsilon=0.5, dp_noise="seeded"))
    assert not RELEASE.exists()
    run(configured({"auc": 0.72}, dp_epsilon=0.5, dp_noise="seeded"))
    facts = json.loads(files()["artifact.json"])
    assert facts["privacy"] is None and facts["cell"]["settings"]["dp_epsilon"] is None
    assert b"no differential privacy" in files()["MODEL_CARD.md"] and b"epsilon 0.5" not in files()["MODEL_CARD.md"]


@pytest.mark.parametrize("more", [{"strategy": "conversion"}, {"weight_bits": 3, "neuron": "if"}], ids=str)
def test_the_release_is_the_network_that_was_audited(more):
    grid = {"dataset": "digits", "model": "cnn", "width": 0.125, "epochs": 4, "learning_rate": 0.01, "dropout": 0}
    run(configured({"auc": 0.9}, **grid | more, time_steps=8, readout="membrane", records=600))
    model = spikeleak.load_model(RELEASE)
    assert any("Node" in type(layer).__name__ for layer in model.modules())
    assert (len(model.body[0].weight[0].unique()) <= 7) == ("weight_bits" in more)
    assert (RELEASE / "model.nir").exists() == ("weight_bits" in more)


@pytest.mark.parametrize(
    ("gate", "grid", "message"),
    [
        ({"auc": 0.51}, {}, r"gate.auc: the 300 records of ship are too few to show 0.51"),
        ({"tpr_at_0.001": 0.5}, {}, "it cannot be measured"),
        ({"auc": 0.6}, {"canaries": 20}, "the 20 canaries"),
        ({"auc": 0.56}, {"unit": "subject", "protocol": "pool", "pool_size": 4}, "too few to show 0.56"),
        ({"acu": 0.6}, {}, "unknown metric 'acu'. Did you mean 'auc'"),
        ({"auc": 55}, {}, "gate.auc: must be a share between 0.5"),
        ({"epsilon": "inf"}, {}, "gate.epsilon: must be a positive number"),
        (None, {}, "release: takes only a model that passes the gate"),
        ({"auc": 0.9}, {"dataset": "digits", "dp_epsilon": 1, "dp_unit": "subject"}, "dp_unit: digits does not say"),
        ({"auc": 0.9}, {"initial_weights": "other.pt"}, "initial_weights: other.pt: is another architecture"),
    ],
)
def test_bad_input_is_named_before_training(gate, grid, message):
    torch.save(torch.nn.Linear(2, 2).state_dict(), "other.pt")
    with pytest.raises(InputError, match=message):
        run(configured(gate, **grid))
    assert not Path("results/models").exists()


def test_a_folder_of_the_users_is_not_replaced():
    RELEASE.mkdir(parents=True)
    (RELEASE / "MODEL_CARD.md").write_text("mine")
    with pytest.raises(InputError, match=r"MODEL_CARD\.md: is not part of a whole release"):
        run(configured({"auc": 0.9}))
    assert files() == {"MODEL_CARD.md": b"mine"}


def summaries(plan):
    return [result.summary for result in collect(Progress(run_stages(plan))).results]


def test_all_models_start_from_the_initial_weights_and_only_public_ones_keep_an_epsilon():
    def plan(**more):
        grid = {"dataset": "wards", "model": "mlp", "strategy": "ann", "normalization": "group", "attacks": ["loss"]}
        return plan_of({"datasets": {"wards": {"path": "wards.npz"}}, "studies": {"s": grid | more}})

    summaries(first := plan(epochs=2))
    start = load_file(first.layout.weights(first.entries[0].cell.model("0a")))
    torch.save(start, "start.pt")
    tuned = {"initial_weights": "start.pt", "dp_epsilon": 1, "epochs": 1, "batch_size": 150, "learning_rate": 1e-7}
    unknown, public = summaries(second := plan(**tuned, public_weights=[False, True]))
    assert "initial_weights: start.pt may have seen" in unknown["no_epsilon_because"] and not unknown["for_release"]
    assert public["for_release"] and public["epsilon_claimed"] == 1
    for slot in ("0a", "0b"):
        weights = load_file(second.layout.weights(second.entries[0].cell.model(slot)))
        torch.testing.assert_close(weights, start, atol=1e-5, rtol=0)
    torch.save({name: 2 * each for name, each in start.items()}, "start.pt")
    assert "train" in {task.rule for task in Progress(plan(**tuned)).to_run()}


@pytest.mark.parametrize("decides", ["class", "scale"])
def test_what_one_person_decides_voids_an_epsilon_for_people(decides):
    person, x = np.arange(80) // 8, np.random.default_rng(0).integers(2, size=(80, 8, 8), dtype=np.uint8)
    x[person < (1 if decides == "scale" else 2)] *= 200
    np.savez("own.npz", x=x, y=np.where((person == 0) & (decides == "class"), 2, np.arange(80) % 2), subject=person)
    grid = {"dataset": "own", "model": "reservoir", "dp_epsilon": 4, "dp_unit": ["record", "subject"]}
    datasets = {"own": {"path": "own.npz", "subjects": "subject"}}
    record, subject = summaries(plan_of({"datasets": datasets, "studies": {"s": grid | {"attacks": ["loss"]}}}))
    assert record["for_release"] and not subject["for_release"]
    assert "one person could change" in subject["no_epsilon_because"] and decides in subject["no_epsilon_because"]


def test_an_own_network_is_released_with_the_scale_of_its_inputs():
    y = np.arange(600) % 2
    np.savez(
        "wards.npz", x=np.random.default_rng(0).normal(size=(600, 4, 4)) + y[:, None, None], y=y, subject=np.arange(600)
    )
    Path("mine.py").write_text(
        "from torch import nn\n\ndef net():\n    return nn.Sequential(nn.Flatten(), nn.Linear(16, 2))\n"
    )
    run(configured({"epsilon": 1}, model="mine:net", strategy="ann", dp_epsilon=0.5, epochs=3, batch_size=600))
    card = files()["MODEL_CARD.md"].decode()
    assert "divide bytes" not in card and "used as they are" in card and "needs the code" in card
    x = torch.randn(1, 5, 1, 4, 4)
    torch.testing.assert_close(in_norse(nir.read(RELEASE / "model.nir"), x), spikeleak.load_model(RELEASE)(x)[0])
