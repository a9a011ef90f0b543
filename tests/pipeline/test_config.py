from pathlib import Path

import pytest

from spikeleak.config.plan import load_plan
from spikeleak.errors import InputError
from tests.helpers import plan_of

CLEAN = """\
studies:
  first:
    dataset: digits
    strategy: [snn, ann]
    learning_rate: [0.001, 0.01]
    epochs: 10
    attacks: [loss, mentr]
"""


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ("{epoch: 3}", ["studies.s", "'epoch'", "Did you mean 'epochs'", "configuration.md"]),
        ("{strategy: [snn, cnn]}", ["studies.s", "strategy", "'cnn'", "snn, ann, conversion"]),
        ("{neuron: lyf}", ["studies.s.neuron", "izhikevich"]),
        ("{dataset: mnsit}", ["studies.s.dataset", "Did you mean 'mnist'"]),
        ("{epochs: -1}", ["studies.s.epochs", "greater than or equal to 1"]),
        ("{epochs: 2.5}", ["studies.s.epochs", "integer"]),
        ("{learning_rate: nan}", ["studies.s.learning_rate", "finite"]),
        ("{learning_rate: '0,01'}", ["studies.s.learning_rate", "number"]),
        ("{epochs: 1, epochs: 2}", ["line 2", "'epochs'"]),
        ("{seed: []}", ["studies.s.seed", "empty"]),
        ("{}", ["studies.s", "empty"]),
        ("[]", ["studies.s", "empty"]),
        ("{seed: [1, [2]]}", ["studies.s.seed", "flat list"]),
        ("{seed: [1", ["line", "YAML"]),
        ("{augmentation: eventdrop}", ["studies.s", "no cell is left", "images"]),
        ("{attacks: [los]}", ["studies.s.attacks", "'loss'"]),
        ("{attacks: [lira]}", ["studies.s.attacks", "protocol: pool"]),
        ("{attack_options: {rmia: {gama: 2}}}", ["attack_options.rmia", "'gamma'"]),
        ("{protocol: pool, pool_size: 7}", ["studies.s.pool_size", "Use 8"]),
        ("{protocol: pool, pool_size: 4, attacks: [lira]}", ["studies.s.pool_size", "lira needs at least 6"]),
        ("{protocol: pool, records: 100, canaries: 101}", ["studies.s.canaries", "at most 50"]),
        ("{records: 5000}", ["studies.s.records", "1797"]),
        ("{model: 'nowhere.nets:make'}", ["studies.s.model", "nowhere/nets.py"]),
        ("{target_weights: w.pt, target_members: m.txt}", ["target_weights", "protocol: pool"]),
        (f"{{seed: {list(range(300))}, epochs: {list(range(1, 300))}}}", ["89,700", "limit is 20,000"]),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_fix(here, grid, words):
    with pytest.raises(InputError) as caught:
        plan_of(f"studies:\n  s: {grid}\n")
    assert str(caught.value).startswith("config.yaml: ")
    assert "\n" not in str(caught.value)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(("text", "word"), [("", "studies"), ("studys: {}", "'studies'"), ("- 1", "key: value")])
def test_mistakes_at_the_top(here, text, word):
    with pytest.raises(InputError, match=word):
        plan_of(text)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("digits", "Digits").replace("snn", "SNN").replace("mentr", "Mentr").encode(),
        CLEAN.replace("10\n", "'10'\n").replace("0.001", '"1e-3"').encode(),
        CLEAN.replace("10\n", "010\n").replace("0.01]", "1e-2, 1.0e-3]").replace("ann]", "ann, snn]").encode(),
        ("defaults:\n#  seed: 1\n" + CLEAN).encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_plan(here, saved):
    Path("other.yaml").write_bytes(saved)
    assert load_plan(Path("other.yaml")).id == plan_of(CLEAN).id


def test_a_config_too_long_with_its_anchors_written_out_is_refused(here):
    studies = "".join(f"\n  s{number}: *seeds" for number in range(40))
    with pytest.raises(InputError, match="over 100 kB"):
        plan_of(f"studies:\n  first: &seeds {{seed: {list(range(499))}}}{studies}")
