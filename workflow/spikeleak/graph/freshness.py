"""Whether a job's outputs are current, decided from what they record. Timestamps play no part."""

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spikeleak import __version__
from spikeleak.config.plan import Plan
from spikeleak.data.events import EVENT
from spikeleak.errors import InputError
from spikeleak.graph.task import Task
from spikeleak.names import digest, md5
from spikeleak.report import ownership
from spikeleak.storage import Damaged, read_metadata
from spikeleak.store import release_folder
from spikeleak.store.known_data import DataVersion, prepared_hash
from spikeleak.store.metadata import SCORING, WITHHELD, Gathered, Origin, ScoreMetadata
from spikeleak.store.provenance import changed_files
from spikeleak.store.user_modules import code_checksums


class State(IntEnum):
    CURRENT = 0
    SUPERSEDED = 1  # true to its inputs and fit to report, but a run would make it differently
    MISSING = 2
    STALE = 3  # made from other data, code or models


def _is_cut(parquet: Path) -> bool:
    with parquet.open("rb") as file:
        file.seek(max(parquet.stat().st_size - 4, 0))
        return file.read() != b"PAR1"


class Freshness:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.layout, data = plan, plan.layout, Path(plan.config.data)
        self.data = {name: DataVersion(source, self.layout, data) for name, source in plan.sources.items()}
        self.state, self.origin = cache(self._state), cache(self._origin)
        self._code = cache(lambda hook: code_checksums([hook])[hook])

    def _origin(self, path: Path) -> ScoreMetadata | None:
        try:
            made = ScoreMetadata.read(path)
        except (FileNotFoundError, Damaged):
            return None
        return None if made.fingerprint == WITHHELD else made

    def _follows_inputs(self, task: Task, made: Origin) -> bool:
        assert task.cell
        hooks = [*task.cell.hooks, *task.hooks]
        if any(checksum != self._code(hook) for hook, checksum in (made.code or {}).items() if hook in hooks):
            return False
        if changed_files(made):
            return False
        for model, checksum in made.models.items():
            stored = self.origin(self.layout.model_facts(model))
            if stored and stored.checksum != checksum:
                return False
        return self.data[task.cell.data].accepts(made.fingerprint)

    def _was_tracked(self, task: Task) -> bool:
        """Whether training stored each epoch's answers. They may have been deleted once they were attacked."""
        cells = [name for name, cell in self.plan.cells.items() if cell.family == task.wildcards["family"]]
        attacked = any(self.layout.epochs(name).exists() for name in cells)
        for model in (path.parent.name for path in task.facts if not read_metadata(path)["diverged"]):
            history = self.layout.history(model)
            if not history.exists() or "member_loss" not in history.read_text().partition("\n")[0]:
                return False
            if not attacked and not self.layout.epoch_features(model, 1).exists():
                return False
        return True

    @cached_property
    def _download(self) -> str:
        """The hash of a downloaded challenge; empty where it is trained here, or no longer on this machine."""
        return self.plan.challenge.fingerprint(self.layout) if self.plan.challenge else ""

    def _challenge_state(self, task: Task, made: ScoreMetadata) -> State:
        assert self.plan.challenge
        submitted = self.origin(self.layout.challenge_facts)
        if submitted and submitted.submission != self.plan.challenge.submission:
            submitted = None
        if task.rule == "challenge_submit" and submitted is None:
            return State.STALE
        # In format 1, only the submission recorded the download.
        folder = submitted.folder if made.folder is None and submitted else made.folder
        if self._download not in ("", folder):
            return State.STALE
        return State.SUPERSEDED if task.rule == "challenge_submit" and made.scoring != SCORING else State.CURRENT

    def _attack_state(self, task: Task, made: ScoreMetadata) -> State:
        if made.scoring == SCORING and made.asked == list(task.attacks):
            return State.CURRENT
        is_format_1_epochs = not made.asked
        return State.SUPERSEDED if is_format_1_epochs or set(task.attacks) <= set(made.asked) else State.MISSING

    @cached_property
    def _own_data_under_dp(self) -> set[str]:
        return {cell.data for cell in self.plan.cells.values() if cell.settings.private and cell.source.own}

    def cut_tables(self, attack: Task) -> list[Path]:
        tables = (path(attack.wildcards["cell"]) for path in (self.layout.scores, self.layout.cell_records))
        return [path for path in tables if path.exists() and _is_cut(path)]

    def _prepared_whole(self, version: DataVersion, facts: dict[str, Any]) -> bool:
        if version.known and version.known.prepared:
            return version.known.prepared == prepared_hash(self.layout, version.name)
        # Earlier releases kept no checksum.
        if _is_cut(self.layout.records(version.name)):
            return False
        if facts["dtype"]:
            size = facts["records"] * math.prod(facts["shape"]) * np.dtype(facts["dtype"]).itemsize
        else:
            import pyarrow.parquet as pq  # slow to import

            size = sum(pq.read_table(self.layout.records(version.name))["size"].to_pylist()) * EVENT.itemsize
        return self.layout.values(version.name).stat().st_size == size

    def _prepared(self, task: Task) -> State:
        assert task.cell
        version = self.data[task.cell.data]
        if not all(map(Path.exists, task.outputs)) or version.known is None:
            return State.MISSING
        try:
            facts = read_metadata(self.layout.data_facts(version.name))
        except Damaged:
            return State.MISSING
        if not self._prepared_whole(version, facts):
            return State.MISSING
        read_from = facts.get("files") or facts["fingerprint"]
        finished = read_from == version.known.files
        unrecorded = None in (facts.get("inferred"), facts.get("inferred_from_a_person"))
        if version.files and version.name in self._own_data_under_dp and unrecorded:
            return State.SUPERSEDED  # an epsilon needs to know what was taken from all the records together
        return State.CURRENT if finished and version.files in (None, read_from) else State.SUPERSEDED

    def _state(self, task: Task) -> State:
        if task.gate:
            return State.MISSING
        if task.rule == "prepare":
            return self._prepared(task)
        found = [made for path in task.facts if (made := self.origin(path))]
        if not all(self._follows_inputs(task, made) for made in found):
            return State.STALE
        if len(found) < len(task.facts):
            return State.MISSING
        if task.rule == "attack" and self.cut_tables(task):
            return State.MISSING
        if task.attacks:
            return self._attack_state(task, found[0])
        if task.rule in ("challenge_extract", "challenge_submit"):
            return self._challenge_state(task, found[0])
        # Format 1 misread the outputs of some of the user's networks, and did not seed their queries.
        asked_anew = task.rule in ("extract", "extract_own") and task.cell and task.cell.hooks and found[0].code is None
        untracked = task.tracked and not self._was_tracked(task)
        return State.SUPERSEDED if asked_anew or untracked else State.CURRENT

    def report_key(self, finished: Iterable[Path]) -> str:
        """Changes whenever the tables or the page would, given the facts of the results that they show."""
        data = [path for name in self.plan.sources if (path := self.layout.data_facts(name)).exists()]
        paths = [source.own.path for source in self.plan.sources.values() if source.own]
        shown = [self.plan.id, self.plan.config.model_dump(include={"report", "gate", "release"}), paths]
        return digest(__version__, SCORING, *shown, [md5(path) for path in (*finished, *data)])

    def gathered(self, finished: Iterable[Path]) -> bool:
        try:
            made = Gathered.read(self.layout.gathered)
        except (FileNotFoundError, InputError):
            return False
        whole = ownership.as_written(self.layout.root, ownership.read_ledger(self.layout.root) or {})
        return made.key == self.report_key(finished) and set(made.files) <= set(whole)

    def released(self, finished: Iterable[Path]) -> bool:
        try:
            made = Gathered.read(self.layout.released)
        except (FileNotFoundError, InputError):
            return False
        return made.key == self.report_key(finished) and release_folder.is_whole(self.layout)
