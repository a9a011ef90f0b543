"""One target's ROC. Tied scores move together, and nothing is interpolated."""

import numpy as np

_STRENGTH_FPRS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3])


def allowed(fpr: float | np.ndarray, non_members: int) -> np.ndarray:
    """The most false positives that keep the FPR at or below `fpr`."""
    return np.floor(np.asarray(fpr) * non_members + 1e-9).astype(int)


def midranks(scores: np.ndarray) -> np.ndarray:
    """The share of all scores that each is above. Ties count half."""
    _, position, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[position] / len(scores)


class Roc:
    def __init__(self, scores: np.ndarray, member: np.ndarray) -> None:
        self.members, self.others = np.sort(scores[member]), np.sort(scores[~member])

    def threshold(self, false_positives: int | np.ndarray) -> np.ndarray:
        """Scores above this include at most that many non-members."""
        ladder = np.concatenate([[np.inf], self.others[::-1], [-np.inf]])
        return ladder[np.clip(np.asarray(false_positives) + 1, 0, len(ladder) - 1)]

    def tpr_with(self, false_positives: int | np.ndarray) -> np.ndarray:
        return 1 - np.searchsorted(self.members, self.threshold(false_positives), "right") / len(self.members)

    def tpr(self, fpr: float | np.ndarray) -> np.ndarray:
        return self.tpr_with(allowed(fpr, len(self.others)))

    def tpr_with_ties_broken(self, fpr: float) -> float:
        """The mean of `tpr` over all orders of tied scores."""
        spare = int(allowed(fpr, len(self.others)))
        cut = self.threshold(spare)
        spare -= int((self.others > cut).sum())
        # In a random order, the tied non-members part the tied members into runs of equal expected length.
        runs = (self.others == cut).sum() + 1
        return float((self.members > cut).mean() + (self.members == cut).mean() * (spare + 1) / runs)

    def placements(self, scores: np.ndarray, member: np.ndarray) -> np.ndarray:
        """For each record, the share of the other group that it is rightly ranked against. Ties count half."""
        distinct, position = np.unique(scores, return_inverse=True)
        below = [
            (np.searchsorted(group, distinct, "left") + np.searchsorted(group, distinct, "right")) / (2 * len(group))
            for group in (self.others, self.members)
        ]
        return np.where(member, below[0][position], 1 - below[1][position])

    def strength(self) -> float:
        """Mean TPR over FPRs spread evenly on a log scale: what tuning maximises."""
        return float(self.tpr(_STRENGTH_FPRS).mean())

    def best_threshold(self) -> float:
        """The cut with the best balanced accuracy, midway between two scores. A member is guessed above it."""
        cuts = np.unique(np.concatenate([self.members, self.others]))
        gain = np.searchsorted(self.others, cuts, "right") / len(self.others)
        gain -= np.searchsorted(self.members, cuts, "right") / len(self.members)
        best = int(gain.argmax())
        return float(
            cuts[best]
            if best + 1 == len(cuts)
            else min(cuts[best : best + 2].mean(), np.nextafter(cuts[best + 1], -np.inf))
        )
