"""The one error that users see without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_MOST_LISTED = 35


class InputError(Exception):
    """Something that the user supplied is wrong. The message names the file, the key and the fix."""


def unknown(what: str, given: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among its choices."""
    names = list(choices)
    close = difflib.get_close_matches(str(given).lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    if len(names) > _MOST_LISTED:
        nearest = difflib.get_close_matches(str(given).lower(), names, n=5, cutoff=0.4)
        listed = f" The nearest are: {', '.join(nearest)}." if nearest not in ([], close) else ""
        return f"unknown {what} {given!r}.{hint}{listed} docs/configuration.md has them all."
    return f"unknown {what} {given!r}.{hint} Choose from: {', '.join(names)}."


@contextmanager
def located(prefix: str) -> Iterator[None]:
    """Say where in the config an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
