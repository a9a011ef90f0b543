"""A config, expanded into studies and cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from spikeleak.attacks.catalogue import ATTACKS, PAPER_ATTACKS, attack_named, for_verdict, in_order
from spikeleak.config.cell import START, Cell
from spikeleak.config.challenge import Challenge, Rules
from spikeleak.config.derived_defaults import complete, inert, refuse_contradictions, why_skipped
from spikeleak.config.grid import Grid, read_grids, read_keys
from spikeleak.config.hook_options import columns, for_other_neurons, nested
from spikeleak.config.paths import Layout
from spikeleak.config.schema import Config, read_config
from spikeleak.config.settings import DEFAULTS, Settings
from spikeleak.config.stored_loss import with_stored_loss
from spikeleak.data.datasets import DATASETS
from spikeleak.data.sources import Source
from spikeleak.errors import InputError, located, unknown
from spikeleak.hooks import is_hook
from spikeleak.names import digest
from spikeleak.networks.catalogue import CARRIED_BY
from spikeleak.report.labels import Label, varying
from spikeleak.store.checksums import first_spellings
from spikeleak.store.user_modules import hook_checksum, hook_file
from spikeleak.values import parse

MAX_POINTS = 20_000
MAX_MODELS = 200_000


@dataclass
class Entry:
    """A cell as one study asks for it."""

    study: str
    cell: Cell
    inert: frozenset[str]
    written: set[str] = field(default_factory=set)
    attacks: list[str] = field(default_factory=list)
    tracked: bool = False
    label: Label | None = None
    grids: set[int] = field(default_factory=set)  # those of the study that hold it

    @property
    def values(self) -> dict[str, Any]:
        """Every setting; None where it cannot affect the cell."""
        s = self.cell.settings
        # Only running a factory shows what it makes of these. Its models record that, for the tables.
        unknown = set(CARRIED_BY) - self.written if "model" in s.hooks else set()
        values = {name: None if name in self.inert | unknown else s.shown(name) for name in DEFAULTS} | columns(s)
        given = self.cell.attack_options.items()
        options = sorted(f"{attack}.{name}={value}" for attack, each in given for name, value in each.items())
        return values | {"attack_options": " ".join(options) or None}


@dataclass(frozen=True)
class Skipped:
    study: str
    written: dict[str, Any]
    reason: str


@dataclass
class Plan:
    config: Config
    entries: list[Entry]
    skipped: list[Skipped]
    challenge: Challenge | None = None

    @property
    def layout(self) -> Layout:
        return self.config.layout

    @cached_property
    def cells(self) -> dict[str, Cell]:
        return {entry.cell.id: entry.cell for entry in self.entries}

    @cached_property
    def sources(self) -> dict[str, Source]:
        scenarios = self.challenge.scenarios.values() if self.challenge else ()
        return {cell.data: cell.source for cell in (*self.cells.values(), *scenarios)}

    @cached_property
    def id(self) -> str:
        """Changes whenever the tables would."""
        rows = [
            (e.study, e.cell.id, e.attacks, sorted(e.written), e.tracked, sorted(e.grids), e.label and e.label.text)
            for e in self.entries
        ]
        return digest(rows, [(each.study, each.written) for each in self.skipped], self.challenge and self.challenge.id)

    @cached_property
    def studies(self) -> dict[str, list[Entry]]:
        studies: dict[str, list[Entry]] = {}
        for entry in self.entries:
            studies.setdefault(entry.study, []).append(entry)
        return studies

    @property
    def candidates(self) -> list[Cell]:
        """For the release. There are none where `only` leaves its study out."""
        return [entry.cell for entry in self.studies.get(self.config.release or "", ())]

    @cached_property
    def attacks(self) -> dict[str, list[str]]:
        """For each cell, every attack that any study asks of it, and those that its verdict needs."""
        asked: dict[str, set[str]] = {}
        for entry in self.entries:
            asked.setdefault(entry.cell.id, set(_for_verdict(entry.cell.settings))).update(entry.attacks)
        return {cell: in_order(names) for cell, names in asked.items()}


def _for_verdict(s: Settings) -> list[str]:
    if s.protocol == "pool":
        return for_verdict(s.pool_size - (0 if s.target_weights else 2))
    return [*for_verdict(1), *(["label_only"] if s.own_forward else [])]  # the user's code may mask its outputs


def _attacks(grid: Grid, s: Settings) -> list[str]:
    # Under `shadow` the defaults are the paper's, so that its tables keep their columns.
    usual = PAPER_ATTACKS if s.protocol == "shadow" else [name for name, attack in ATTACKS.items() if attack.default]
    asked = grid.attacks or usual
    wanted = {*asked, *(other for name in asked for other in attack_named(name).beside)}
    for name in filter(is_hook, wanted):
        hook_file("attacks", name)
    names = [name for name in in_order(wanted) if s.strategy in attack_named(name).strategies]
    pooled = [name for name in names if attack_named(name).min_pool]
    if s.protocol == "shadow":
        if pooled and grid.attacks and "pool" not in grid.axes.get("protocol", ()):
            first = next(name for name in grid.attacks if name in pooled)
            raise InputError(f"attacks: {first} needs reference models. Add `protocol: pool`, or remove it.")
        return [name for name in names if name not in pooled]
    if "shadow_calibrated" in names and "shadow" not in grid.axes.get("protocol", ()):
        raise InputError("attacks: shadow_calibrated is for `protocol: shadow`. In a pool, write `spike_trace`.")
    # The user's own model has the whole pool as its references. Any other target takes up one pair of it.
    needs = {name: ATTACKS[name].min_pool - (2 if s.target_weights else 0) for name in pooled}
    too_few = [name for name in pooled if s.pool_size < needs[name]]
    if too_few and grid.attacks:
        raise InputError(
            f"pool_size: {too_few[-1]} needs at least {needs[too_few[-1]]} models, not {s.pool_size}. "
            "Raise it, or list `attacks` without that one."
        )
    return [name for name in names if name not in (*too_few, "shadow_calibrated")]


def _checksums(s: Settings) -> dict[str, str]:
    named = {name: path for name in ("target_weights", "target_members", START) if (path := getattr(s, name))}
    named |= {"model": s.model} if s.graph else {}
    files = {name: first_spellings.checksum(name, Path(path).expanduser()) for name, path in named.items()}
    return files | {name: hook_checksum(name, hook) for name, hook in s.hooks.items()}


def _resolve_point(study: str, grid: Grid, written: dict[str, Any], config: Config) -> Entry | Skipped:
    name = written.get("dataset", DEFAULTS["dataset"])
    source = config.source(name)
    data = source.facts
    foreign = for_other_neurons(written, grid.axes)
    settings = complete(nested({name: value for name, value in written.items() if name not in foreign}), data)
    if settings.trainer and settings.dp_epsilon:  # dropped like the loop's other settings, it would pass for DP
        return Skipped(study, written, "your trainer adds no noise, so it needs `dp_epsilon: none`")
    idle = inert(settings, data)
    settings = settings.reset(*idle)
    idle |= foreign | {name for name in written if name.partition(".")[0] in idle}  # each option of an idle mapping
    if reason := why_skipped(settings, data):
        return Skipped(study, written, reason)
    with located(f"{grid.where}."):
        refuse_contradictions(settings, data)
        attacks, files = _attacks(grid, settings), _checksums(settings)
    if not attacks:
        return Skipped(study, written, f"none of its attacks is for {settings.strategy} under {settings.protocol}")
    options = {name: values for name, values in (grid.attack_options or {}).items() if name in attacks and values}
    cell = with_stored_loss(Cell(settings=settings, source=source, files=files, attack_options=options), config.layout)
    has_epochs = not (settings.method.converted or settings.trainer or settings.weight_bits)
    tracked = grid.track_epochs and settings.protocol == "shadow" and has_epochs
    return Entry(study, cell, idle, set(written), attacks, tracked, Label(grid.label) if grid.label else None)


def _expand_study(study: str, grids: list[Grid], config: Config) -> tuple[list[Entry], list[Skipped]]:
    entries: dict[str, Entry] = {}
    skipped: list[Skipped] = []
    for number, grid in enumerate(grids):
        for written in grid.points():
            found = _resolve_point(study, grid, written, config)
            if isinstance(found, Skipped):
                skipped.append(found)
                continue
            entry = entries.setdefault(found.cell.id, found)
            entry.written |= found.written
            entry.attacks = in_order([*entry.attacks, *found.attacks])
            entry.tracked |= found.tracked
            entry.label = entry.label or found.label
            entry.grids.add(number)
    if not entries:
        raise InputError(f"studies.{study}: no cell is left, because {skipped[0].reason}.")
    return list(entries.values()), skipped


def _tell_apart(entries: list[Entry]) -> None:
    """Cells that share a label are named by it, and by the settings in which they differ."""
    for text in {entry.label.text for entry in entries if entry.label}:
        sharing = [entry for entry in entries if entry.label and entry.label.text == text]
        label = Label(text, frozenset(varying(sharing)))
        for entry in sharing:
            entry.label = label


def _challenge(config: Config, defaults: dict[str, Any], override: dict[str, Any], datasets: list[str]) -> Challenge:
    rules, scenarios = parse(Rules, config.challenge, "challenge"), {}
    fixed = {"dataset": [rules.task], "protocol": ["shadow"], "records": [None], "canaries": [0], "attacks": ["loss"]}
    usual = {"model": ["mico_cnn" if rules.task == "cifar10" else "mico_mlp"], "strategy": ["ann"]}
    for name, written in rules.scenarios.items():
        where = f"challenge.scenarios.{name}"
        (grid,) = read_grids(dict(written), where, usual | defaults, datasets, override | fixed)
        if grid.size > 1 or set(written) & set(fixed) or "conversion" in grid.axes["strategy"]:
            raise InputError(f"{where}: takes one value a setting, for an ann or snn, and none of {', '.join(fixed)}.")
        found = _resolve_point(name, grid, next(grid.points()), config)
        if isinstance(found, Skipped):
            raise InputError(f"{where}: {found.reason}.")
        scenarios[name] = found.cell
    return Challenge(rules, scenarios)


def _chosen(config: Config) -> list[str]:
    names = [*config.studies, "challenge"] if config.challenge else list(config.studies)
    if strays := [name for name in config.only if name not in names]:
        raise InputError(f"only: {unknown('study', strays[0], names)}")
    return config.only or names


def _check_release(plan: Plan) -> None:
    config = plan.config
    if config.release and config.release not in config.studies:
        raise InputError(f"release: {unknown('study', config.release, config.studies)}")
    if config.release and not config.gate:
        raise InputError("release: takes only a model that passes the gate. Add one, such as `gate: {auc: 0.55}`.")
    if any(cell.audits_own for cell in plan.candidates):
        raise InputError(
            f"release: {config.release} audits target_weights, whose result says nothing of a model that is trained "
            "here. Judge those with `spikeleak gate`, and release from a study without them."
        )


def expand(config: Config) -> Plan:
    if clashes := sorted(set(config.datasets) & set(DATASETS)):
        raise InputError(f"datasets.{clashes[0]}: that is a built-in data set's name. Choose another.")
    if not config.studies and not config.challenge:
        raise InputError("studies: is empty. Add a study, such as `studies: {first: {dataset: digits}}`.")
    datasets = [*DATASETS, *config.datasets]
    defaults = read_keys(config.defaults, "defaults", datasets)
    override = read_keys(config.override, "override", datasets)
    grids = {
        name: read_grids(study, f"studies.{name}", defaults, datasets, override)
        for name, study in config.studies.items()
    }
    chosen = _chosen(config)
    grids = {name: study for name, study in grids.items() if name in chosen}
    points = sum(grid.size for study in grids.values() for grid in study)
    if points > MAX_POINTS:
        raise InputError(f"studies: {points:,} combinations, and the limit is {MAX_POINTS:,}. Split the config.")
    plan = Plan(config, [], [])
    for name, study in grids.items():
        entries, skipped = _expand_study(name, study, config)
        plan.entries += entries
        plan.skipped += skipped
    _tell_apart(plan.entries)
    if config.challenge and "challenge" in chosen:
        plan.challenge = _challenge(config, defaults, override, datasets)
    _check_release(plan)
    models = sum(2 * cell.pairs for cell in plan.cells.values())
    if models > MAX_MODELS:
        raise InputError(f"studies: {models:,} models, and the limit is {MAX_MODELS:,}. Split the config.")
    return plan


def load_plan(path: Path, overrides: Mapping[str, Any] | None = None) -> Plan:
    with located(f"{path}: "):
        return expand(read_config(path, overrides))
