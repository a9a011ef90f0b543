"""What DP-SGD certifies of one model."""

from collections.abc import Iterable

from pydantic import BaseModel

# The version of our DP-SGD. In version 1, secret noise had a 32-bit seed, dropout and augmentation drew from the
# public seed, and a user's network could keep running statistics. In version 2, noise was one float32 Gaussian from an
# ordinary generator, and one record's NaN could end the training.
MECHANISM = 3


class Guarantee(BaseModel):
    epsilon: float
    delta: float
    noise_multiplier: float
    steps_per_epoch: int
    expected_batch: float
    for_release: bool  # as it was thought to be when the model was stored; see `releasable`
    mechanism: int = 1
    # Why the first weights may have seen the records. Empty if nothing suggests it, and None if nobody looked.
    trained_start: str | None = None
    unit: str = "record"  # what is added or removed
    steps: int | None = None  # all that the accountant counted

    @property
    def releasable(self) -> bool:
        return self.for_release and self.mechanism >= MECHANISM

    def covers(self, tensors: Iterable[str]) -> bool:
        """Whether it holds for a user's network whose stored tensors have these names."""
        only_parameters = all(name.rpartition(".")[2] in ("weight", "bias", "w") for name in tensors)
        return self.mechanism > 1 or only_parameters
