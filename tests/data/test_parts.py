"""Which level of a user's folders holds the classes, and which names are one person's."""

from pathlib import Path

import numpy as np
import pytest

from spikeleak.errors import InputError
from tests.helpers import load, picture, write

IMAGE = picture(np.zeros((4, 4), np.uint8), "PNG")
GESTURES = "clap roll wave"


def from_levels(*levels):
    paths = [""]
    for level in levels:
        paths = [f"{path}{name}/" for path in paths for name in level.split()]
    write("own", {f"{path}1.png": IMAGE for path in paths})
    return load("own", path="own")


@pytest.mark.parametrize(
    "parts",
    ["gesturesTrain gesturesTest", "train_set test_data", "trainset testset", "DVSTrain DVSTest", "train test-2"],
)
def test_parts_are_found_within_names(parts):
    store = from_levels(parts, GESTURES)
    assert list(store.classes) == GESTURES.split()
    assert store.table["part"].value_counts().to_dict() == {"train": 3, "test": 3}


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["split_1 split_2", GESTURES], "named as parts of a split"),
        (["fold0 fold1"], "named as parts of a split"),
        (["gesturesTrain gesturesTest"], "no class folder in common"),
        (["gesturesTrain gesturesTest extra", GESTURES], r"hold the same folders \(clap/, roll/\)"),
        (["ana ben", GESTURES], "ana/ and ben/ would be classes.*as clap/ana/"),
        (["user01 user02", "0 1 2"], "hold the same folders"),
        (["train test", "S1 S2", GESTURES], "S1/ and S2/ would be classes"),
    ],
)
def test_parts_and_people_are_not_taken_for_classes(levels, message):
    with pytest.raises(InputError, match=message):
        from_levels(*levels)


def test_parts_that_hold_different_people_are_refused():
    write("own", {"ibmGestureTrain/user01_led/0.png": IMAGE, "ibmGestureTest/user24_led/0.png": IMAGE})
    with pytest.raises(InputError, match="no class folder in common"):
        load("own", path="own")


@pytest.mark.parametrize(
    "levels",
    [
        [GESTURES, "user01_led user02_led"],
        [GESTURES, "train test"],
        [GESTURES, "2024-05-01 2024-05-02"],
        [GESTURES, "images"],
        ["S1 S2", "session_a session_b"],
        ["freight_train toy_train"],
        ["interval training"],
    ],
)
def test_classes_may_have_folders_of_their_own(levels):
    assert list(from_levels(*levels).classes) == levels[0].split()


def test_the_folders_of_a_part_are_classes_whatever_they_hold():
    assert list(from_levels("train", GESTURES, "ana ben").classes) == GESTURES.split()


@pytest.mark.parametrize(
    ("names", "warned"),
    [
        *[(("Ana", other), True) for other in ("Ana.", "_ana", "'Ana'", "A\u200bna", "\u00c1na", "\uff21na")],
        *[(("Ana Silva", other), True) for other in ("AnaSilva", "ana--silva", "Silva, Ana")],
        (("S01", "s-1"), True),
        (("7", "#7"), True),
        *[(names, False) for names in (("Ana", "Anna"), ("1-12", "11-2"), ("1-2", "2-1"), ("S10", "S1"))],
        (("\u0930\u092e\u093e", "\u0930\u093e\u092e"), False),  # Rama and Ram, which differ in a vowel sign
    ],
)
def test_one_name_spelt_in_two_ways_gets_a_warning(names, warned):
    np.savez(Path("own.npz"), x=np.eye(4), y=[0, 1, 0, 1], who=[*names, *names])
    warnings = load("own", path="own.npz", subjects="who").facts.warnings
    assert any("count as two people" in warning for warning in warnings) == warned
