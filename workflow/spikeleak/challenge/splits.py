"""How MICO's three seeds decide a model's records."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spikeleak.config.challenge import Rules
from spikeleak.errors import InputError

SEEDS = ("seed_challenge", "seed_training", "seed_membership")


def permutation(size: int, seed: int) -> np.ndarray:
    """torchcsprng's randperm: a Fisher-Yates shuffle on MT19937, seeded with the low 32 bits."""
    draws = np.random.RandomState(seed & 0xFFFFFFFF).randint(2**32, size=size - 1, dtype=np.uint32)
    order = list(range(size))
    for i, offset in enumerate((draws % np.arange(size, 1, -1)).tolist()):
        order[i], order[i + offset] = order[i + offset], order[i]
    return np.array(order)


def challenge_records(rules: Rules, seed: int) -> np.ndarray:
    return permutation(rules.pool, seed)[: 2 * rules.challenge_size]


@dataclass(frozen=True)
class Split:
    challenge: np.ndarray
    solution: np.ndarray  # which of the challenge records are members
    training: np.ndarray


def split(rules: Rules, seeds: list[int]) -> Split:
    size, order = rules.challenge_size, permutation(rules.pool, seeds[0])
    challenge, rest = order[: 2 * size], order[2 * size :]
    solution = np.ones(2 * size, bool)
    solution[permutation(2 * size, seeds[2])[:size]] = False
    others = rest[permutation(len(rest), seeds[1])[: rules.training - size]]
    return Split(challenge, solution, np.concatenate([others, challenge[solution]]))


def _numbers(path: Path) -> list[int]:
    try:
        return [int(word) for word in path.read_text(encoding="utf-8-sig").replace(",", " ").split()]
    except FileNotFoundError:
        raise InputError(f"{path}: is missing. Extract the challenge again.") from None
    except ValueError:
        raise InputError(f"{path}: should hold whole numbers only. Extract the challenge again.") from None


def read_seed(folder: Path, name: str) -> int:
    numbers = _numbers(folder / name)
    if len(numbers) != 1:
        raise InputError(f"{folder / name}: should hold one number. Extract the challenge again.")
    return numbers[0]


def read_solution(rules: Rules, folder: Path) -> np.ndarray:
    numbers = _numbers(folder / "solution.csv")
    if sorted(numbers) != [0] * rules.challenge_size + [1] * rules.challenge_size:
        raise InputError(f"{folder / 'solution.csv'}: should hold {rules.challenge_size} zeros and as many ones.")
    return np.array(numbers, bool)


def read_split(rules: Rules, folder: Path) -> Split:
    """The records of a model of the train phase."""
    found = split(rules, [read_seed(folder, name) for name in SEEDS])
    if (found.solution != read_solution(rules, folder)).any():
        raise InputError(f"{folder}: the seeds disagree with solution.csv, so this model's records are unknown.")
    return found
