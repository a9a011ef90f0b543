"""Which output of a model stands for which class, and labels that are no classes."""

import re
import unicodedata

from spikeleak.data.containers import CONTINUOUS, MULTI_LABEL
from spikeleak.data.file_types import TABLES, is_of
from spikeleak.data.sources import Source
from spikeleak.data.spelling import MISSING, matches
from spikeleak.errors import InputError

_FEW_CLASSES = 20


def _doubt(found: set[str], records: int) -> str | None:
    spellings: dict[str, str] = {}
    for name in sorted(found):
        if name in MISSING:
            return f"the label {name!r} stands for a missing value. Give those records a class, or remove them."
        if re.fullmatch(r"[+-]?(\d*[.,]\d+(e[+-]?\d+)?|\d+e-\d+|inf)", name, re.IGNORECASE):
            return f"the label {name!r} is a fraction. {CONTINUOUS}"
        parts = re.split(r"\s*[,;|+ ]\s*", name)
        if len(parts) > 1 and (set(parts) <= found or re.search(r"^\[.*\]$|[;|]", name)):
            return f"the label {name!r} names several classes. {MULTI_LABEL}"
        gist = unicodedata.normalize("NFKC", name).casefold().strip(" .\0")
        if len(gist) > 1 and spellings.setdefault(gist, name) != name:  # letters a and A may well be two classes
            return f"the labels {spellings[gist]!r} and {name!r} would be two classes. Spell them alike."
    if len(found) > max(_FEW_CLASSES, records / 2):
        return f"{records:,} records have {len(found):,} different labels. {CONTINUOUS}"
    return None


def check_labels(source: Source, found: set[str], records: int) -> list[str]:
    """Labels that may be no classes are an error in a table, whose cells have no type, and a warning in arrays."""
    own = source.own
    if own is None or own.classes or not own.location.is_file() or not (doubt := _doubt(found, records)):
        return []
    message = f"{own.path}: {doubt} If the labels are right, list them in datasets.{source.name}.classes."
    if is_of(own.location, TABLES):
        raise InputError(message)
    return [message]


def class_order(source: Source, found: set[str]) -> list[str]:
    """The order that the config's `classes` gives, which may include classes that the data lacks, or else sorted."""
    if source.own and source.own.classes:
        key, written = f"datasets.{source.name}.classes", source.own.classes
        order = [match or name for name, match in zip(written, matches(written, found), strict=True)]
        if unlisted := sorted(found - set(order)):
            raise InputError(
                f"{key}: {source.own.path} has the class {unlisted[0]!r}, which is not "
                "listed. List every class, spelt as in the data, in the model's order."
            )
        if repeated := [name for name in found if order.count(name) > 1]:
            raise InputError(f"{key}: lists {repeated[0]!r} twice, in two spellings. Name each class once.")
        return order
    if all(re.fullmatch(r"-?\d+", name) for name in found):
        return sorted(found, key=lambda name: (int(name), name))
    return sorted(found)
