"""Which cells `readout`, `logit_scale`, `encoding` and `weight_bits` give, and what those cells share."""

import pytest

from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.errors import InputError
from tests.helpers import plan_of, study


def cells(**settings):
    return [entry.cell for entry in study(**settings).entries]


@pytest.mark.parametrize(
    ("settings", "usual"),
    [
        ({"strategy": "snn"}, "spikes"),
        ({"strategy": "snn", "dataset": "n_mnist"}, "spikes"),
        ({"strategy": "ann"}, "membrane"),
        ({"strategy": "conversion"}, "membrane"),
        ({"strategy": "snn", "dataset": "shd"}, "membrane"),
        ({"strategy": "ann", "dataset": "shd"}, "membrane"),
        ({"strategy": "ann", "dataset": "n_mnist", "ann_style": "usual"}, "membrane"),
    ],
)
def test_writing_the_usual_values_changes_no_name(settings, usual):
    (unwritten,) = cells(**settings)
    (written,) = cells(**settings, readout=usual, logit_scale=1, encoding="direct", weight_bits="none")
    assert written.id == unwritten.id
    assert unwritten.settings.shown("readout") == usual


@pytest.mark.parametrize(("readout", "loss"), [("spikes", "mse"), ("membrane", "cross_entropy")])
@pytest.mark.parametrize("model", ["cnn", "rnn"])
def test_a_written_readout_gives_both_the_same_loss_and_feeding(model, readout, loss):
    snn, ann = (c.settings for c in cells(dataset="n_mnist", model=model, strategy=["snn", "ann"], readout=readout))
    assert (snn.shown("readout"), snn.loss) == (ann.shown("readout"), ann.loss) == (readout, loss)
    assert ann.ann_style == "as_snn"


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"logit_scale": [1, 10]}, 1),  # under mse
        ({"logit_scale": [1, 10], "loss": "cross_entropy"}, 2),
        ({"strategy": "ann", "time_steps": [2, 4], "neuron": ["lif", "if"], "readout": "membrane"}, 1),
        ({"strategy": "ann", "time_steps": [2, 4], "neuron": ["lif", "if"], "readout": "spikes"}, 4),
        ({"strategy": "ann", "encoding": ["direct", "poisson"], "time_steps": [2, 4]}, 1),
        ({"strategy": "ann", "encoding": ["direct", "poisson"], "time_steps": [2, 4], "readout": "membrane"}, 3),
        ({"strategy": ["snn", "ann"], "ann_style": ["usual", "as_snn"]}, 2),
        ({"strategy": ["snn", "ann"], "ann_style": ["usual", "as_snn"], "dataset": "n_mnist"}, 3),
        ({"strategy": "ann", "ann_style": ["usual", "as_snn"], "dataset": "shd", "dropout": [0, 0.2]}, 3),
    ],
)
def test_settings_that_cannot_matter_collapse(settings, count):
    assert len(cells(**settings)) == count


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"strategy": "conversion", "readout": "spikes"}, "never fires"),
        ({"strategy": "conversion", "encoding": "latency"}, "reads rates"),
        ({"model": "json:loads", "readout": "spikes"}, "builds its own output layer"),
        ({"strategy": "ann", "readout": "spikes", "predict": "json:loads"}, "not called through predict"),
        ({"dataset": "n_mnist", "encoding": "poisson"}, "n_mnist holds events"),
        ({"dataset": "cifar10", "model": "mico_cnn", "encoding": "poisson"}, "standardised"),
        ({"predict": "json:loads", "encoding": "poisson"}, "its own encoding"),
        ({"model": "json:loads", "trainer": "json:loads", "encoding": "latency"}, "its own encoding"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(settings, reason):
    with pytest.raises(InputError, match=reason):
        study(**settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"weight_bits": ["none", 4]},
        {"strategy": "conversion", "weight_bits": ["none", 4]},
        {"strategy": "conversion", "encoding": ["direct", "poisson"]},
    ],
)
def test_changes_after_training_share_models_and_not_answers(settings):
    first, second = cells(**settings)
    assert (first.family, first.of_family) == (second.family, second.of_family)
    assert first.id != second.id
    assert first.features(OUTPUTS) != second.features(OUTPUTS) == second.queried.features(OUTPUTS)


def test_the_tables_show_the_readout_that_each_cell_has():
    grids = [{"strategy": ["snn", "ann"]}, {"strategy": "ann", "readout": "spikes"}, {"model": "json:loads"}]
    shown = [entry.values["readout"] for entry in plan_of({"studies": {"s": grids}}).entries]
    assert shown == ["spikes", "membrane", "spikes", None]


def test_epochs_are_not_tracked_for_weights_that_are_rounded_afterwards():
    assert [entry.tracked for entry in study(weight_bits=["none", 4], track_epochs=True).entries] == [True, False]


def test_latency_encoding_in_one_step_is_skipped():
    plan = study(encoding="latency", time_steps=[1, 4])
    assert len(plan.entries) == 1 and "needs 2 steps" in plan.skipped[0].reason
