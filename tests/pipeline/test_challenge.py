import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_curve

from spikeleak.challenge import features, models
from spikeleak.challenge.splits import permutation, split
from spikeleak.challenge.submission import submit
from spikeleak.config.challenge import Challenge, Rules
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.gather import gather
from tests.helpers import CPU, plan_of, prepared, sample_files, write

CHALLENGE = {
    "task": "purchase100",
    "scenarios": {"inf": {"epochs": 20}, "lo": {"epochs": 2, "dp_epsilon": 4, "dp_noise": "seeded"}},
    "models": {"train": 7, "dev": 2, "final": 2},
    "records": 200,
    "training_size": 100,
    "challenge_size": 20,
    "references": 4,
}


def test_the_permutation_is_micos():
    assert permutation(10, 42).tolist() == permutation(10, 2**40 + 42).tolist() == [2, 6, 1, 8, 4, 5, 0, 9, 3, 7]
    assert permutation(60_000, 42)[:3].tolist() == [37542, 43087, 2992]


def test_a_split_has_micos_sizes():
    found = split(Rules(scenarios={"inf": {}}), [42, 1, 2])
    assert len(set(found.training)) == 50_000
    assert (np.isin(found.challenge, found.training) == found.solution).all()
    assert not found.solution[permutation(200, 2)[:100]].any()


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """A folder with data, and a challenge that was trained here and then moved as if it had been downloaded."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("challenge"))
        write("data/purchase100", sample_files("purchase100", 100))
        plan = prepared(plan_of({"challenge": CHALLENGE}))
        for scenario, cell in plan.challenge.scenarios.items():
            for number in plan.challenge.phases:
                models.train(plan.challenge, scenario, number, JobContext(cell, plan.layout, CPU))
        models.lay_out(plan.challenge, plan.layout)
        plan.challenge.root(plan.layout).rename("mico")
    return folder


@pytest.fixture
def plan(download, here):
    shutil.copytree(download, here, dirs_exist_ok=True)
    return plan_of(
        {"challenge": {key: value for key, value in CHALLENGE.items() if key != "models"} | {"folder": "mico"}}
    )


@pytest.mark.slow
def test_from_a_folder_to_a_scored_submission(plan):
    challenge, layout = Challenge.from_json(plan.challenge.to_json()), plan.layout
    assert challenge.id == plan.challenge.id
    assert "_module.mlp.0.weight" in torch.load("mico/purchase100/purchase100_lo/dev/model_7/model.pt")
    models.check_folder(challenge, layout)
    for scenario, cell in challenge.scenarios.items():
        for number in challenge.phases:
            features.extract(challenge, scenario, number, JobContext(cell, layout, CPU))
    submit(challenge, layout)
    folders = [
        f"purchase100/purchase100_{s}/{p}"
        for s in ("inf", "lo")
        for p in ("dev/model_7", "dev/model_8", "final/model_9", "final/model_10")
    ]
    with zipfile.ZipFile(layout.challenge / "submission.zip") as archive:
        assert archive.namelist() == [f"{folder}/prediction.csv" for folder in folders]
        predictions = np.array([np.loadtxt(archive.open(name), delimiter=",") for name in archive.namelist()])
    assert predictions.shape == (8, 40) and 0 <= predictions.min() <= predictions.max() <= 1
    truth = np.array([np.loadtxt(f"mico/{folder}/solution.csv", delimiter=",") for folder in folders])
    scores = (
        pd.read_csv(layout.challenge / "scores.csv")
        .query("attack == 'mico' and phase == 'dev+final'")
        .set_index("scenario")["score"]
    )
    for scenario, rows in (("inf", slice(4)), ("lo", slice(4, 8))):
        fpr, tpr, _ = roc_curve(truth[rows].ravel(), predictions[rows].ravel(), drop_intermediate=False)
        assert scores[scenario] == pytest.approx(tpr[fpr < 0.1].max())
    assert scores["inf"] > 0.5 > scores["lo"]
    assert scores["mean"] == pytest.approx((scores["inf"] + scores["lo"]) / 2)
    gather(plan)
    assert "MICO challenge" in layout.report.read_text()

    for path in Path("mico").glob("*/*/[df]*/*/solution.csv"):  # as in the real challenge
        path.unlink()
    before = (layout.challenge / "predictions" / folders[0] / "prediction.csv").read_text()
    submit(challenge, layout)
    assert (layout.challenge / "predictions" / folders[0] / "prediction.csv").read_text() == before
    assert "challenge_extract" in {task.rule for task in Progress(plan).to_run()}  # the download has changed


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, r"model_3/model\.pt: is missing"),
        (
            lambda folder: (folder / "model.pt").write_bytes((folder / "model.pt").read_bytes()[:999]),
            r"model_3/model\.pt: is truncated",
        ),
        (
            lambda folder: torch.save({"cnn.0.weight": torch.zeros(1)}, folder / "model.pt"),
            r"model_3/model\.pt: is another architecture",
        ),
        (
            lambda folder: (folder / "seed_membership").write_text("7"),
            r"model_3: the seeds disagree with solution\.csv",
        ),
    ],
)
def test_a_damaged_folder_is_named(plan, damage, message):
    damage(Path("mico/purchase100/purchase100_lo/train/model_3"))
    with pytest.raises(InputError, match=message):
        models.check_folder(plan.challenge, plan.layout)
