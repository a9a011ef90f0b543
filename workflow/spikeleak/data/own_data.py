"""How the config declares one of the user's data sets, under `datasets`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from spikeleak.data.layouts import kind_of
from spikeleak.values import Count, Positive, Strict, Text


class OwnData(Strict):
    path: Text
    size: tuple[Count, ...] | None = None  # height and width, or the channels of spike trains
    channels: Literal["auto", "first", "last"] = "auto"
    mirror: bool = False
    scale: Literal["auto", "none"] = "auto"
    classes: Annotated[tuple[Text, ...], Field(min_length=2)] | None = None  # in the model's order
    layout: Text | None = None
    subjects: Text | None = None  # an array's or a column's name, or a CSV file
    duration: Positive | None = None  # of every spike train, in the unit of its times

    @field_validator("size", mode="before")
    @classmethod
    def _one_number(cls, size: Any) -> Any:
        return [size] if isinstance(size, str | int) else size

    @field_validator("size")
    @classmethod
    def _sides(cls, size: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if size is not None and len(size) not in (1, 2):
            raise ValueError("must be [height, width], or the number of channels of spike trains.")
        if size and max(size) > (most := 8192 if len(size) == 2 else 8192**2):
            raise ValueError(f"must be less than or equal to {most}, not {max(size)}.")
        return size

    @field_validator("classes", mode="before")
    @classmethod
    def _numbers_as_names(cls, classes: Any) -> Any:
        if not isinstance(classes, list | tuple):
            return classes
        return [str(name) if isinstance(name, int | float) else name for name in classes]

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if repeated := [name for name, count in Counter(classes).items() if count > 1]:
            raise ValueError(f"lists {repeated[0]!r} twice. Name each class once, in the model's order.")
        return classes

    @field_validator("layout")
    @classmethod
    def _letters(cls, layout: str | None) -> str | None:
        if layout and kind_of(layout.upper()) is None:
            raise ValueError(
                f"{layout!r} describes no records. Use N (records), T (time), C (channels), H and W (a picture), "
                "each at most once and in the array's order, as in NC, NT, NTC, NHW, NCHW or NTCHW."
            )
        return layout and layout.upper()

    @property
    def location(self) -> Path:
        return Path(self.path).expanduser()

    @property
    def subjects_file(self) -> Path | None:
        """The CSV file that `subjects` names. None if it is not set, or names an array or a column."""
        if self.subjects and self.subjects.lower().endswith((".csv", ".tsv", ".txt")):
            return Path(self.subjects).expanduser()
        return None
