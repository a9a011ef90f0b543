"""The augmentations: a name, the records it suits, and where its code is."""

from dataclasses import dataclass

from spikeleak.data.kinds import ALL_KINDS, Kind


@dataclass(frozen=True)
class Augmentation:
    kinds: tuple[Kind, ...]
    on_events: str | None = None  # applied to a recording before framing
    on_batch: str | None = None  # applied to images or frames
    cutmix: bool = False
    own: bool = False  # the user's function, applied to one record at a time


AUGMENTATIONS = {
    "none": Augmentation(ALL_KINDS),
    "basic": Augmentation((Kind.images,), on_batch="data.augmentation:basic"),
    "eventdrop": Augmentation((Kind.events, Kind.spike_trains), on_events="data.eventdrop:eventdrop"),
    "eventdrop_authors": Augmentation((Kind.events, Kind.spike_trains), on_events="data.eventdrop:eventdrop_authors"),
    "nda": Augmentation((Kind.events, Kind.frames), on_batch="data.augmentation:nda", cutmix=True),
}
OWN_AUGMENTATION = Augmentation(ALL_KINDS, own=True)
