from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikeleak.graph.build import tasks
from spikeleak.graph.bundles import bundles
from spikeleak.graph.progress import Progress
from spikeleak.jobs.logs import FAILED
from spikeleak.networks.training import checkpoint, loop
from spikeleak.store.metadata import ModelMetadata
from tests.helpers import SMALL, plan_of, run_bundle, run_stages, study


def plan(results="results", **settings):
    return plan_of({"results": results, "studies": {"s": SMALL | {"records": 60, "attacks": ["loss"]} | settings}})


def jobs(grid):
    return Counter(bundle.leader.rule for bundle in bundles(tasks(grid)))


def figures(grid):
    """By epochs: the checksums of the models, their losses, and the attack's scores."""
    layout, found = grid.layout, {}
    for cell in grid.cells.values():
        models = [cell.model(slot) for slot in cell.slots]
        found[cell.settings.epochs] = (
            [ModelMetadata.read(layout.model_facts(model)).checksum for model in models],
            [pd.read_csv(layout.history(model))["train_loss"].to_csv() for model in models],
            pd.read_parquet(layout.scores(cell.id)).to_csv(),
        )
    return found


@pytest.fixture
def epochs_trained(monkeypatch):
    seen, train_epoch = [], loop._train_epoch

    def counted(step, inputs, members, role, epoch):
        seen.append(f"{role}{epoch}")
        return train_epoch(step, inputs, members, role, epoch)

    monkeypatch.setattr(loop, "_train_epoch", counted)
    return seen


@pytest.mark.parametrize(
    "settings",
    [
        {"augmentation": "basic", "lr_decay": 0.5},
        {"strategy": "ann", "track_epochs": True},
        {"strategy": "ann", "optimizer": "sgd", "learning_rate": 1e30, "weight_decay": 1},
    ],
)
def test_an_axis_of_epochs_trains_once_and_gives_the_figures_of_separate_runs(here, epochs_trained, settings):
    together = run_stages(plan(epochs=[2, 3, 1], **settings))
    if "learning_rate" not in settings:
        assert epochs_trained == ["0a1", "0a2", "0a3", "0b1", "0b2", "0b3"]
    assert [task.rule for task in Progress(together).to_run()] == ["check", "gather"]
    apart = {}
    for epochs in (1, 2, 3):
        apart |= figures(run_stages(plan("apart", epochs=epochs, **settings)))
    assert figures(together) == apart


def test_a_shorter_run_that_a_checkpoint_has_passed_is_still_trained(here, monkeypatch, epochs_trained):
    def save_and_stop(path, key, network, optimizer, history):
        save(path, key, network, optimizer, history)
        if len(history) == 3:
            raise KeyboardInterrupt

    save = checkpoint.save
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save", save_and_stop)
        run_stages(plan(strategy="ann", epochs=[2, 4]))
    epochs_trained.clear()
    resumed = figures(run_stages(plan(strategy="ann", epochs=[1, 2, 4])))
    assert epochs_trained == ["0a4", "0a1", "0b1", "0b2", "0b3", "0b4"]
    assert resumed == figures(run_stages(plan("whole", strategy="ann", epochs=[1, 2, 4])))


def test_a_rerun_that_diverges_replaces_the_shorter_models_too(here, monkeypatch):
    grid = run_stages(plan(strategy="ann", epochs=[1, 2]))
    monkeypatch.setattr(loop, "is_finite", lambda _: False)
    (training,) = (bundle for bundle in bundles(tasks(grid)) if bundle.leader.rule == "train")
    run_bundle(grid, training)
    models = [cell.model(slot) for cell in grid.cells.values() for slot in cell.slots]
    assert [ModelMetadata.read(grid.layout.model_facts(model)).diverged for model in models] == [True] * 4


def test_which_tasks_share_a_job(here):
    pool = {"protocol": "pool", "pool_size": 6, "attacks": ["loss", "spike_trace"], "epochs": [1, 2]}
    assert jobs(study(**pool)).items() >= {"train": 3, "extract": 3, "attack": 2}.items()
    assert jobs(study(**pool, seed=[0, 1])).items() >= {"train": 6, "extract": 6}.items()
    assert jobs(study(**pool, dp_epsilon=4))["train"] == 6  # a longer run has more noise from its first step
    converted = jobs(study(**pool, strategy="conversion", time_steps=[4, 8]))
    assert converted.items() >= {"train": 3, "convert": 3, "extract": 6, "attack": 4}.items()


def test_a_bundle_asks_for_the_time_of_all_its_queries_and_of_its_longest_training(here):
    found = {bundle.leader.rule: bundle for bundle in bundles(tasks(study(epochs=[900, 300])))}
    train, extract = found["train"], found["extract"]
    assert train.job.cost.minutes == max(task.cost.minutes for task in train.tasks)
    assert extract.job.cost.minutes == pytest.approx(np.sum([task.cost.minutes for task in extract.tasks]))
    assert extract.job.cost.megabytes == extract.leader.cost.megabytes


def test_after_a_failure_each_query_runs_alone(here):
    grid = study(epochs=[1, 2, 3])
    log = next(task.log for task in tasks(grid) if task.rule == "extract")
    Path(log).parent.mkdir(parents=True)
    log.write_text(f"{FAILED}out of memory\n")
    assert (jobs(grid)["extract"], jobs(grid)["train"]) == (sum(task.rule == "extract" for task in tasks(grid)), 1)
