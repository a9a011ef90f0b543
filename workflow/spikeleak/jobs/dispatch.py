"""One method for each rule. Each imports its own stage, because imports are most of a small job's time."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from spikeleak import milestones
from spikeleak.attacks.catalogue import Query
from spikeleak.config.cell import OWN, Cell
from spikeleak.config.challenge import Challenge
from spikeleak.config.paths import Layout
from spikeleak.config.plan import Plan, expand
from spikeleak.config.schema import Config
from spikeleak.data import files
from spikeleak.data.sources import Source
from spikeleak.errors import located
from spikeleak.graph.order import Order
from spikeleak.jobs.logs import start_log
from spikeleak.store.checksums import first_spellings

if TYPE_CHECKING:
    import torch

    from spikeleak.jobs.context import JobContext


@dataclass
class Job:
    layout: Layout
    data: Path
    origin: Path  # the config file, for messages
    threads: int
    jobs_per_gpu: int
    device: "torch.device | None" = None  # if it is claimed already

    def __post_init__(self) -> None:
        first_spellings.keep_in(self.layout.spellings)

    def _claim(self) -> AbstractContextManager["torch.device"]:
        from spikeleak.networks.training.devices import claim_device

        return claim_device(self.jobs_per_gpu) if self.device is None else nullcontext(self.device)

    @contextmanager
    def _context(self, cell: Cell, pair: int = 0, more_hooks: tuple[str, ...] = ()) -> Iterator["JobContext"]:
        from spikeleak.jobs.context import JobContext

        with self._claim() as device:
            yield JobContext(cell, self.layout, device, pair, more_hooks)

    def _plan(self, config: str) -> Plan:
        return expand(Config.model_validate_json(config))

    def carry_out(self, order: Order, path: Path) -> None:
        """Each step has its own log. Started again, the job goes on from the step that it was at."""
        with self._claim() if len(order.steps) > 1 else nullcontext() as device:
            for number, step in enumerate(order.steps):
                if number:
                    order.model_copy(update={"steps": order.steps[number:]}).write(path)
                    milestones.passed(str(order.steps[number - 1].log))
                start_log(step.log)
                getattr(replace(self, device=device), order.rule)(*step.arguments)

    def begin(self, config: str, forced_models: str) -> None:
        from spikeleak.graph.progress import Progress
        from spikeleak.migrate import before_run

        plan = self._plan(config)
        with located(f"{self.origin}: "):
            for source in plan.sources.values():
                files.require(source, self.data)
        before_run(Progress(plan), forced_models.split())

    def fetch(self, source: str) -> None:
        from spikeleak.data.archives import fetch

        fetch(Source.model_validate_json(source), self.data)

    def prepare(self, source: str) -> None:
        from spikeleak.jobs.prepare import prepare_source

        prepare_source(Source.model_validate_json(source), self.data, self.layout, self.threads)

    def check(self, config: str) -> None:
        from spikeleak.jobs.check import check

        with located(f"{self.origin}: "):
            check(self._plan(config))

    def train(self, cell: str, pair: str, tracking: str = "", *shorter: str) -> None:
        from spikeleak.jobs.extract import track_epoch
        from spikeleak.jobs.train import train_pair

        with self._context(Cell.model_validate_json(cell), int(pair)) as context:
            train_pair(context, int(pair), track_epoch if tracking else None, sorted(map(int, shorter)))

    def convert(self, cell: str, pair: str) -> None:
        from spikeleak.jobs.train import convert_pair

        with self._context(Cell.model_validate_json(cell), int(pair)) as context:
            convert_pair(context, int(pair))

    def extract(self, cell: str, query: str, pair: str) -> None:
        from spikeleak.jobs.extract import extract

        name, options = json.loads(query)
        asked = Query(name, tuple(map(tuple, options)))
        number, slots = (0, [OWN]) if pair == OWN else (int(pair), [f"{pair}a", f"{pair}b"])
        with self._context(Cell.model_validate_json(cell), number, asked.hooks) as context:
            extract(context, asked, slots)

    extract_own = extract

    def align(self, cell: str, records: str) -> None:
        from spikeleak.jobs.extract import align

        with self._context(Cell.model_validate_json(cell)) as context:
            align(context, int(records))

    def attack(self, cell: str, attacks: str) -> None:
        from spikeleak.jobs.attack import score_cell

        score_cell(Cell.model_validate_json(cell), attacks.split(","), self.layout)

    def attack_epochs(self, cell: str, attacks: str) -> None:
        from spikeleak.jobs.attack_epochs import score_epochs

        score_epochs(Cell.model_validate_json(cell), attacks.split(","), self.layout)

    def gather(self, config: str) -> None:
        from spikeleak.jobs.gather import gather

        gather(self._plan(config), partial=False)

    def release(self, config: str) -> None:
        from spikeleak.jobs.release import release

        with self._claim() as device:
            release(self._plan(config), device)

    def challenge_train(self, challenge: str, number: str) -> None:
        from spikeleak.challenge.models import train

        parsed = Challenge.from_json(challenge)
        ((scenario, cell),) = parsed.scenarios.items()
        with self._context(cell) as context:
            train(parsed, scenario, int(number), context)

    def challenge_folder(self, challenge: str) -> None:
        from spikeleak.challenge.models import check_folder, lay_out

        parsed = Challenge.from_json(challenge)
        if not parsed.rules.folder:
            lay_out(parsed, self.layout)
        check_folder(parsed, self.layout)

    def challenge_extract(self, challenge: str, scenario: str, number: str) -> None:
        from spikeleak.challenge.features import extract

        parsed = Challenge.from_json(challenge)
        with self._context(parsed.scenarios[scenario]) as context:
            extract(parsed, scenario, int(number), context)

    def challenge_submit(self, challenge: str) -> None:
        from spikeleak.challenge.submission import submit

        submit(Challenge.from_json(challenge), self.layout)
