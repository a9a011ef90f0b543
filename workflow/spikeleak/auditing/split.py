"""The settings that decide membership."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Split:
    dataset: str = "digits"  # for messages
    records: int | None = None
    split: str = "random"
    test_fraction: float = 0.5
    protocol: str = "shadow"
    pool_size: int = 16
    canaries: int = 0
    seed: int = 0
    unit: str = "record"
    train_fraction: float = 0.5

    @property
    def pooled(self) -> bool:
        return self.protocol == "pool"

    @property
    def by_person(self) -> bool:
        return self.unit == "subject"
