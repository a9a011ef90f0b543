"""The grids of a study that are not compared with each other, and why."""

import itertools
from collections.abc import Iterator, Sequence

from spikeleak.report.groups import Repeats, attacked_alike, shown_attack
from spikeleak.report.labels import described, varying
from spikeleak.report.pairs import Pair, other_data
from spikeleak.report.results import Result

NO_ATTACK = "They have no attack in common."


def none_attacked(cells: Sequence[Result], whose: str = "its models") -> str:
    return f"None of {whose} was attacked. Status: {', '.join(sorted({cell.status for cell in cells}))}."


def _name(number: int, cells: list[Result], axes: list[str]) -> str:
    if all(cell.label for cell in cells):
        return " / ".join(dict.fromkeys(cell.label.text for cell in cells if cell.label))
    own = set(varying(cells))
    shared = described(cells[0].values, (name for name in axes if name in cells[0].written and name not in own))
    return f"grid {number + 1} ({shared})" if shared else f"grid {number + 1}"


def _reason(one: list[Result], other: list[Result], names: tuple[str, str]) -> str:
    finished = [[cell for cell in cells if cell.findings.attacks] for cells in (one, other)]
    for cells, done, name in zip((one, other), finished, names, strict=True):
        if not done:
            return none_attacked(cells, f"the models of {name}")
    a, b = min(itertools.product(*finished), key=lambda pair: (len(other_data(*pair)), not attacked_alike(*pair)))
    if settings := other_data(a, b):
        values = "; ".join(f"{name} {a.values[name] or 'unset'} and {b.values[name] or 'unset'}" for name in settings)
        return (
            f"They are audited on other records or in another way ({values}), which changes the leak whatever the "
            "model. Give both the same, to compare them."
        )
    return NO_ATTACK if attacked_alike(a, b) else "Their attack_options differ, so they did not meet the same attacker."


def uncompared(results: list[Result], groups: list[Repeats], pairs: list[Pair[Repeats]]) -> Iterator[tuple[str, str]]:
    """The names of each such two, and the reason. Grids that share a setting are repeats, and need no comparison."""
    numbers, axes = sorted({number for result in results for number in result.grids}), varying(results)
    cells = {number: [result for result in results if number in result.grids] for number in numbers}
    for one, other in itertools.combinations(numbers, 2):
        compared = any(pair.spans(one, other) and shown_attack([pair.a, pair.b]) for pair in pairs)
        if not compared and not any({one, other} <= group.grids for group in groups):
            names = _name(one, cells[one], axes), _name(other, cells[other], axes)
            yield " and ".join(names), _reason(cells[one], cells[other], names)
