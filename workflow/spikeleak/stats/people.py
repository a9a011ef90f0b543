"""One person's records are alike, so intervals resample people where it is known whose each record is."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class People:
    """G people, and the N records that are theirs."""

    names: np.ndarray  # [G], sorted
    of_record: np.ndarray  # [N], positions in `names`

    @classmethod
    def of(cls, subjects: np.ndarray) -> "People":
        return cls(*np.unique(subjects, return_inverse=True))

    def __len__(self) -> int:
        return len(self.names)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """[M, N] to [M, G]."""
        return np.reshape([np.bincount(self.of_record, row, len(self)) for row in values], (-1, len(self)))

    def places(self, *keys: np.ndarray) -> np.ndarray:
        """Each record's place among its person's, from 0, when they are sorted by these keys [N], the last first."""
        order, places = np.lexsort((*keys, self.of_record)), np.empty(len(self.of_record), int)
        person = self.of_record[order]
        places[order] = np.arange(len(order)) - np.searchsorted(person, person)
        return places

    def _effective(self, records: np.ndarray) -> float:
        """How many people of equal size the chosen records [N] are worth."""
        sizes = np.bincount(self.of_record[records])
        return float(sizes.sum() ** 2 / (sizes**2).sum())

    def freedom(self, member: np.ndarray) -> float:
        """Degrees of freedom of a variance over people, for targets [M, N] (Welch and Satterthwaite)."""
        sides = np.array([self._effective(side.sum(0) > 0) for side in (member, ~member)])
        if sides.min() <= 1:
            return 0.0
        apart = (1 / sides).sum() ** 2 / (1 / (sides**2 * (sides - 1))).sum()
        return float(min(apart, self._effective(np.ones_like(member[0])) - 1))
