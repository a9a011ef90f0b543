"""Audit the snnTorch example through Snakemake, and compare with a LiRA that shares no code with spikeleak.

python -m tests.benchmarks.own_loop DATA
"""

import contextlib
import importlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from safetensors.torch import load_file
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import spikeleak
from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.config.plan import load_plan
from spikeleak.data.records import Records
from spikeleak.storage import read_arrays
from spikeleak.store import stored_membership
from tests.workflow.runs import SNAKEMAKE, call

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
ATTACKS = ["loss", "lira"]


def run_workflow(data):
    shutil.copy(EXAMPLES / "poisson_snn.py", Path())
    config = yaml.safe_load((EXAMPLES / "poisson_snn.yaml").read_text())
    config["studies"]["own_loop"] |= {"model_options": {"beta": 0.9}, "attacks": ATTACKS}
    call(str(Path(sys.executable).with_name("spikeleak")), "init", ".")
    Path("config.yaml").write_text(yaml.safe_dump(config | {"data": str(data)}))
    print(call(*SNAKEMAKE, "--cores", "1", "--quiet", "rules", "progress")[-1500:])
    return load_plan(Path("config.yaml"))


def separate_lira(script, x, labels, targets, references):
    """Carlini et al.'s online attack with one variance for all records. Scores [targets, N]."""

    def log_odds(net):
        with torch.no_grad():
            counts = script.predict(net, x)[0].sum(0).double().numpy()  # the script's own logits
        true = np.eye(10, dtype=bool)[labels]
        return counts[true] - logsumexp(np.where(true, -np.inf, counts), 1)

    rng, seen = np.random.default_rng(1), []
    halves = rng.permuted(np.tile(np.arange(references)[:, None] % 2 == 0, len(x)), axis=0)
    for seed, half in enumerate(halves):
        torch.manual_seed(seed)
        net = script.Net((1, 28, 28), 10)
        script.train(net, list(zip(x[half], labels[half].tolist(), strict=True)), seed, torch.device("cpu"))
        seen.append(log_odds(net))
    inside, outside = (np.where(side, seen, np.nan) for side in (halves, ~halves))
    gaussians = [norm(np.nanmean(side, 0), np.nanvar(side, 0, ddof=1).mean() ** 0.5) for side in (inside, outside)]
    return [gaussians[0].logpdf(each) - gaussians[1].logpdf(each) for each in map(log_odds, targets)]


def main(data):
    plan = run_workflow(data)
    (cell,), layout = plan.cells.values(), plan.layout
    records = Records(layout.data(cell.data))
    membership = stored_membership.of_cell(cell, layout, records)
    member, labels = membership.member, membership.labels
    table = pd.read_csv(layout.table("attacks.csv")).query("subset == 'all'").set_index("attack")
    print(pd.read_csv(layout.table("summary.csv"))[["train_accuracy", "test_accuracy", "verdict"]])

    rates = np.stack([read_arrays(layout.features(cell.features(OUTPUTS), slot))[0]["outputs"] for slot in cell.slots])
    audited = []
    for target in range(len(rates)):
        others = np.arange(len(rates)) // 2 != target // 2
        given = rates[target], labels, member[target], rates[others], member[others]
        found = spikeleak.audit(*given, kind="spikes", attacks=ATTACKS).attacks
        audited.append(found.query("subset == 'all'").set_index("attack")["auc"])

    sys.path.insert(0, "")
    script, targets = importlib.import_module("poisson_snn"), []
    for slot in cell.slots:
        targets.append(script.Net((1, 28, 28), 10))
        targets[-1].load_state_dict(load_file(layout.weights(cell.model(slot))))
    x = torch.tensor(records.values[membership.rows]) / 255
    scores = separate_lira(script, x, labels, targets, len(targets) - 2)
    separate = np.mean([roc_auc_score(*each) for each in zip(member, scores, strict=True)])

    aucs = pd.DataFrame({"workflow": table["auc"], "audit": sum(audited) / len(audited)}).loc[ATTACKS]
    print(aucs.assign(separate=[np.nan, separate]).to_string(float_format="{:.6f}".format))
    assert abs(aucs["workflow"]["lira"] - separate) < 0.02
    np.testing.assert_allclose(aucs["audit"], aucs["workflow"], atol=1e-4)


if __name__ == "__main__":
    given = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(given)
