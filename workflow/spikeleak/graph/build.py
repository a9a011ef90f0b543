"""From a plan to its jobs."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from spikeleak.attacks.catalogue import OUTPUTS, Query
from spikeleak.config.cell import OWN, Cell
from spikeleak.config.plan import Plan
from spikeleak.data.file_types import TORCH
from spikeleak.estimates import job_costs
from spikeleak.graph.bundles import run_of
from spikeleak.graph.challenge import challenge_tasks
from spikeleak.graph.task import Task


class _Builder:
    """Each method adds a job and all that it needs, unless they are there, and returns the files that it makes."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.layout = plan, plan.layout
        self.tasks: dict[Path, Task] = {}  # by log; a job comes after those that it needs
        self.tracked = {entry.cell.id: entry.cell.family for entry in plan.entries if entry.tracked}
        self._runs: dict[str, str] = {}  # by family
        self._pairs: dict[tuple[str, int], list[Path]] = {}

    def run(self, cell: Cell) -> str:
        if cell.family not in self._runs:
            self._runs[cell.family] = run_of(cell)
        return self._runs[cell.family]

    def bundle(self, cell: Cell, pair: int | str) -> str:
        """A pool of reservoirs runs in one process, which computes their features once."""
        return f"{self.run(cell)} {'' if cell.settings.architecture.fixed_features and pair != OWN else pair}"

    def add(self, task: Task) -> list[Path]:
        return self.tasks.setdefault(task.log, task).outputs

    def data(self, cell: Cell) -> list[Path]:
        layout, name = self.layout, cell.data
        if (log := layout.log("prepare", name)) not in self.tasks:
            given, source = {"data": name}, [cell.source.model_dump_json(exclude_defaults=True)]
            fetched = self.add(
                Task("fetch", given, [], [layout.fetched(name)], layout.log("fetch", name), source, gate=True)
            )
            task = Task(
                "prepare", given, fetched, layout.prepared(name), log, source, job_costs.prepare(cell), cell=cell
            )
            task.needs_torch = cell.source.own is not None and cell.source.own.location.suffix.lower() in TORCH
            self.add(task)
        return self.tasks[log].outputs

    def ready(self, cell: Cell) -> list[Path]:
        """No network runs before the config has passed its check."""
        return [self.layout.checked, *self.data(cell)]

    def models(self, cell: Cell, pair: int) -> list[Path]:
        """A pair's weights and facts."""
        if (cell.family, pair) in self._pairs:
            return self._pairs[cell.family, pair]
        layout, converted = self.layout, cell.settings.strategy == "conversion"
        rule, names = "convert" if converted else "train", [cell.model(f"{pair}{side}") for side in "ab"]
        facts = [layout.model_facts(name) for name in names]
        stored = [*map(layout.weights, names), *facts]
        if (log := layout.log(rule, f"{cell.family}-{pair}")) not in self.tasks:
            family, given = cell.of_family, {"family": cell.family, "pair": str(pair)}
            task = Task(
                rule, given, self.ready(cell), stored, log, [family.to_json(), str(pair)], facts=facts, cell=family
            )
            if converted:
                task.inputs, task.cost = task.inputs + self.models(cell.ann, pair), job_costs.convert(family)
            else:
                task.cost = job_costs.train(family)
                task.tracked = cell.family in self.tracked.values()
                task.arguments = [*task.arguments, "tracked" if task.tracked else ""]
            task.bundle = f"{self.bundle(cell, pair)} {task.tracked}"
            self.add(task)
        return self._pairs.setdefault((cell.family, pair), stored)

    def all_models(self, cell: Cell) -> list[Path]:
        return [path for pair in range(cell.pairs) for path in self.models(cell, pair)]

    def answers(self, cell: Cell, query: Query, pair: int | str) -> list[Path]:
        """Of a pair of models, or of the user's own."""
        layout, own = self.layout, pair == OWN
        name = cell.features(query, own)
        if (log := layout.log("extract", f"{name}-{pair}")) not in self.tasks:
            if own:
                rule, given, slots, asked = "extract_own", {"features": name}, [OWN], cell.of_own_model
                inputs = self.ready(cell)
            else:
                rule, given, slots = "extract", {"features": name, "pair": str(pair)}, [f"{pair}a", f"{pair}b"]
                asked, inputs = cell.queried, self.ready(cell) + self.models(cell, int(pair))
            outputs = [layout.features(name, slot) for slot in slots]
            arguments, cost = (
                [asked.to_json(), json.dumps(query), str(pair)],
                job_costs.extract(cell, query, len(slots)),
            )
            task = Task(rule, given, inputs, outputs, log, arguments, cost, facts=outputs, cell=cell, hooks=query.hooks)
            if not query.hooks:  # the user's own query gets its own process, where it can disturb no other
                task.bundle = f"{self.bundle(cell, pair)} {cell.settings.strategy}"
            self.add(task)
        return self.tasks[log].outputs

    def alignment(self, cell: Cell, records: int) -> list[Path]:
        inputs, outputs = self.ready(cell) + self.all_models(cell), [self.layout.alignment(cell.id)]
        log, arguments = self.layout.log("align", cell.id), [cell.to_json(), str(records)]
        given, cost = {"cell": cell.id}, job_costs.align(cell)
        return self.add(Task("align", given, inputs, outputs, log, arguments, cost, facts=outputs, cell=cell))

    def scores(self, cell: Cell) -> Iterator[Path]:
        layout, names = self.layout, self.plan.attacks[cell.id]
        attacks = [cell.attack(name) for name in names]
        self.all_models(cell)
        models = [cell.model(slot) for slot in cell.slots]
        shared = [*self.ready(cell), *map(layout.model_facts, models)]
        inputs = list(shared)
        for query in dict.fromkeys([OUTPUTS, *(query for chosen in attacks for query in chosen.queries)]):
            for pair in range(cell.pairs):
                inputs += self.answers(cell, query, pair)
            if cell.audits_own:
                inputs += self.answers(cell, query, OWN)
        if cell.settings.strategy == "conversion":
            inputs += [path for pair in range(cell.pairs) for path in self.answers(cell.ann, OUTPUTS, pair)]
        for chosen in attacks:
            if chosen.attack.aligned:
                inputs += self.alignment(cell, chosen.options.records)
        jobs = [
            ("attack", inputs, [layout.cell_facts(cell.id), layout.scores(cell.id)], job_costs.attack(cell, len(names)))
        ]
        if cell.id in self.tracked:
            jobs.append(("attack_epochs", shared, [layout.epochs(cell.id)], job_costs.attack_epochs(cell)))
        hooks, arguments = [hook for chosen in attacks for hook in chosen.hooks], [cell.to_json(), ",".join(names)]
        for rule, needed, outputs, cost in jobs:
            task = Task(rule, {"cell": cell.id}, needed, outputs, layout.log(rule, cell.id), arguments, cost)
            task.facts, task.cell, task.hooks, task.attacks = outputs[:1], cell, hooks, names
            task.needs_torch = any(chosen.needs_torch for chosen in attacks)
            yield from self.add(task)


def _without_repeats(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))


def tasks(plan: Plan) -> list[Task]:
    """Every job of the plan, each after those that it needs. The last ones gather and release."""
    builder, layout = _Builder(plan), plan.layout
    # The config as it was when the run began, so that editing the file disturbs no job.
    config = [plan.config.model_dump_json(exclude_defaults=True)]
    scenarios = list(plan.challenge.scenarios.values()) if plan.challenge else []
    data = _without_repeats(path for cell in (*plan.cells.values(), *scenarios) for path in builder.data(cell))
    builder.add(Task("check", {}, data, [layout.checked], layout.log("check", "config"), config, gate=True))
    results = [path for cell in plan.cells.values() for path in builder.scores(cell)]
    if plan.challenge:
        for task in challenge_tasks(plan.challenge, layout):
            builder.add(task)
        results.append(layout.challenge_facts)
    builder.add(
        Task(
            "gather",
            {},
            [layout.checked, *results],
            [layout.report, layout.gathered],
            layout.log("gather", "tables"),
            config,
        )
    )
    if plan.candidates:
        needed = [layout.gathered, *(path for cell in plan.candidates for path in builder.ready(cell))]
        made, log = [layout.released, layout.release / "artifact.json"], layout.log("release", "model")
        builder.add(
            Task("release", {}, _without_repeats(needed), made, log, config, job_costs.release(plan.candidates))
        )
    return list(builder.tasks.values())
