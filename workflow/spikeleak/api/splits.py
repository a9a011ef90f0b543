"""Which records each reference model should train on."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from spikeleak.api.arguments import subjects_of
from spikeleak.auditing.membership import in_pairs, share_of
from spikeleak.errors import InputError
from spikeleak.seeds import generator


def _in_turn(records: int, models: int, seed: int, fraction: float) -> np.ndarray:
    """[models, records]. Each model's smaller side is the records that have been on it least often."""
    size, turns, sides = share_of(records, fraction), np.zeros(records), []
    for model in range(models):
        places = (turns + generator(seed, "turn", model).random(records)).argsort().argsort()
        sides.append(places < min(size, records - size))
        turns += sides[-1]
    return np.stack(sides) ^ (size > records - size)


def splits(records: int, models: int, seed: int = 0, subjects: Any = None, train_fraction: float = 0.5) -> np.ndarray:
    """A mask [models, records] of training records. Models 2k and 2k + 1 get complementary random halves.

    With another `train_fraction`, records take turns, so that all are left out about equally often.
    With `subjects` [records], people are split, and all of a person's records go together.
    More models with the same seed keep the rows of fewer.
    """
    for name, value, least in (("records", records, 2), ("models", models, 2), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name}: must be a whole number of at least {least}, not {value!r}.")
    if models % 2:
        raise InputError(f"models: must be even, because they come in pairs. Use {models + 1}, not {models}.")
    if not isinstance(train_fraction, Real) or not 0 < train_fraction < 1:
        raise InputError(f"train_fraction: must lie between 0 and 1, such as 0.9, not {train_fraction!r}.")
    draw = in_pairs if train_fraction == 0.5 else _in_turn
    if subjects is None:
        return draw(records, models, seed, train_fraction)
    people, person = np.unique(subjects_of(subjects, records), return_inverse=True)
    if len(people) < 2:
        raise InputError("subjects: all records are of one person, so there is nobody to leave out.")
    return draw(len(people), models, seed, train_fraction)[:, person]
