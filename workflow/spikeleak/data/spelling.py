"""Names of records, subjects and classes, as other programs write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?\d+([.,]0*|\.\d+)?([eE][+-]?\d{1,2})?")
MISSING = frozenset({"", "nan", "NaN", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "-", "?"})


def plain(name: str) -> str:
    """One spelling for 1008, 1008.0 and 1.008e+03, for either kind of slash, and for either encoding of an accent."""
    name = name.strip()
    if _NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", "."))
        return str(int(number)) if number == int(number) else name
    if name.lower() in ("true", "false"):
        return name.lower()
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def words(name: str) -> str:
    """`gesturesTrain_01` gives `gestures train 01`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"\d+|[^\W\d_]+", spaced.lower()))


def matches(written: Iterable[str], known: Iterable[str]) -> list[str | None]:
    """For each written name, the known one that it spells. None where it spells none, or could be either of two."""
    exact, alike = set(known), defaultdict(list)
    for name in exact:
        alike[plain(name)].append(name)
    only = {spelling: names[0] for spelling, names in alike.items() if len(names) == 1}
    return [name if name in exact else only.get(plain(name)) for name in written]
