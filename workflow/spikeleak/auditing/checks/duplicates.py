"""A record that is there twice can be a non-member whose copy was trained on."""

import numpy as np

from spikeleak.auditing.checks import overlaps
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.results import Check
from spikeleak.seeds import generator

NAME = "duplicates"
TOLERATED = 0.05  # of the records; real data has a few copies, and they move a result by about their share
SAMPLE = 2000
NEIGHBOUR = 10


def copied_share(inputs: np.ndarray) -> float:
    """Of a sample of the records [N, F]: those that have a copy, or a neighbour far nearer than all their others."""
    rng = generator(0, NAME)
    spread = inputs.std(0)  # or one column on a large scale would be all that counts
    points = (
        (inputs - inputs.mean(0))
        / (spread + np.median(spread) + 1e-12)
        @ rng.standard_normal((inputs.shape[1], 32), np.float32)
    )
    points, sample = points.astype(np.float64), rng.permutation(len(inputs))[:SAMPLE]
    squares, rank = (points**2).sum(1), min(NEIGHBOUR, len(points) - 1)
    usual, copied = np.sqrt(2 * squares.mean()), 0
    for some in np.array_split(sample, len(sample) // 100 + 1):
        distances = squares[some, None] + squares - 2 * points[some] @ points.T
        nearest = np.sqrt(np.maximum(np.partition(distances, (1, rank))[:, [1, rank]], 0))  # 0 is the record itself
        # Records of a few numbers lie close by chance, so there only equal ones count.
        nearly = (nearest[:, 0] < 0.15 * nearest[:, 1]) & (inputs.shape[1] > 16)
        copied += (nearly | (nearest[:, 0] <= 1e-5 * usual)).sum()
    return copied / len(sample)


def _split_share(pairs: np.ndarray, ground_truth: GroundTruth) -> float:
    """Of the sampled records: those that overlap one which some model has on the other side."""
    member, (first, second) = ground_truth.everyone, pairs.T
    apart = (member[:, first] != member[:, second]).any(0)
    if ground_truth.parts and ground_truth.subjects is not None:  # a person's own records are parted on purpose
        apart &= ground_truth.subjects[first] != ground_truth.subjects[second]
    return len(np.unique(first[apart])) / min(overlaps.SAMPLE, member.shape[1])


def check(inputs: np.ndarray, pairs: np.ndarray | None, ground_truth: GroundTruth) -> Check:
    share, overlapping = copied_share(inputs), 0.0 if pairs is None else _split_share(pairs, ground_truth)
    message = f"About {share:.0%} of the records have a duplicate or near-duplicate among the others."
    if overlapping > TOLERATED:
        message = (
            f"About {overlapping:.0%} of the records share samples with another, as sliding windows do. A non-member "
            "whose neighbour was trained on looks like a member, so the leak is understated. Split by recording or by "
            "person (`subjects`), or keep only windows that do not overlap."
        )
    elif share > TOLERATED:
        message += (
            " A non-member whose copy was trained on looks like a member, so the leak is understated. "
            "Keep each record once."
        )
    return Check(name=NAME, passed=max(share, overlapping) <= TOLERATED, message=message)
