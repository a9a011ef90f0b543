"""How far a plan has come, and which jobs a run must still do."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from spikeleak.config.plan import Entry, Plan
from spikeleak.graph.build import tasks
from spikeleak.graph.freshness import Freshness, State
from spikeleak.graph.task import Task
from spikeleak.jobs.logs import failure


def _reachable(first: Iterable[Task], following: Callable[[Task], Iterable[Task]]) -> set[Task]:
    found, waiting = set(), list(first)
    while waiting:
        if (task := waiting.pop()) not in found:
            found.add(task)
            waiting += following(task)
    return found


class Progress:
    def __init__(self, plan: Plan, graph: list[Task] | None = None) -> None:
        self.plan, self.layout, self.tasks = plan, plan.layout, graph or tasks(plan)
        self.freshness, self.gather = Freshness(plan), next(task for task in self.tasks if task.rule == "gather")
        self.maker = {path: task for task in self.tasks for path in task.outputs}
        self.stale = cache(self._stale)

    def needs(self, task: Task) -> list[Task]:
        return list(dict.fromkeys(self.maker[path] for path in task.inputs))

    def usable(self, path: Path) -> bool:
        """Whether a job may read this file as it is."""
        return self.freshness.state(self.maker[path]) is State.CURRENT and path.exists()

    def _stale(self, task: Task) -> bool:
        return self.freshness.state(task) is State.STALE or any(map(self.stale, self.needs(task)))

    def reportable(self, task: Task) -> bool:
        complete = all(map(Path.exists, task.outputs))
        return complete and self.freshness.state(task) <= State.SUPERSEDED and not self.stale(task)

    def finished(self) -> list[Path]:
        """The facts of every result that the report can show."""
        return [task.facts[0] for task in self.needs(self.gather) if not task.gate and self.reportable(task)]

    def to_run(self, forced: Iterable[Task] = ()) -> list[Task]:
        """In order. A missing file is made again only where something that must run reads it."""
        readers: dict[Task, list[Task]] = {task: [] for task in self.tasks}
        for task in self.tasks:
            for needed in self.needs(task):
                readers[needed].append(task)

        def changes(task: Task) -> bool:
            """Whether its readers must follow when it runs. Prepared records are compared by their fingerprint."""
            return not task.gate and task.rule != "prepare"

        def following(task: Task) -> list[Task]:
            missing = [self.maker[path] for path in task.inputs if not self.usable(path)]
            if not changes(task):
                return missing if task.gate else [*missing, self.gather]  # the report shows the data's warnings
            behind_gates = [reader for gate in readers[task] if gate.gate for reader in readers[gate]]
            return missing + readers[task] + behind_gates

        first = [task for task in self.tasks if self.freshness.state(task) in (State.STALE, State.SUPERSEDED)]
        first += [
            self.maker[path] for path in self.gather.inputs if changes(self.maker[path]) and not self.usable(path)
        ]
        if not self.freshness.gathered(finished := self.finished()):
            first.append(self.gather)
        if self.plan.candidates and not self.freshness.released(finished):
            first.append(self.tasks[-1])
        chosen = _reachable([*first, *forced], following)
        return [task for task in self.tasks if task in chosen]

    def results_of(self, entry: Entry) -> list[Task]:
        """The job that attacks the cell, and the one that attacks its epochs."""
        attack = self.maker[self.layout.cell_facts(entry.cell.id)]
        return [attack, self.maker[self.layout.epochs(entry.cell.id)]] if entry.tracked else [attack]

    def _serves(self, task: Task, entry: Entry) -> bool:
        """A study may ask for fewer attacks than another, and than the verdict. Format 1 did not list an epoch's."""
        made = self.freshness.origin(task.facts[0])
        asked = made and (set(entry.attacks) <= set(made.asked) or (task.rule == "attack_epochs" and not made.asked))
        return bool(asked) and all(map(Path.exists, task.outputs)) and not self.stale(task)

    def attacked(self, entry: Entry) -> bool:
        return self._serves(self.results_of(entry)[0], entry)

    def done(self, entry: Entry) -> bool:
        return all(self._serves(task, entry) for task in self.results_of(entry))

    def logs_of_open(self, tasks: Iterable[Task]) -> list[Path]:
        """Of those of these tasks that are unfinished, and of all that they wait for."""

        def waited_for(task: Task) -> list[Task]:
            return [self.maker[path] for path in task.inputs if not self.usable(path)]

        open_tasks = _reachable((task for task in tasks if not self.reportable(task)), waited_for)
        return [task.log for task in self.tasks if task in open_tasks]

    def unfinished(self, entry: Entry) -> tuple[str, Path | None]:
        return failed_or_pending(self.logs_of_open(self.results_of(entry)))


def failed_or_pending(logs: list[Path]) -> tuple[str, Path | None]:
    """`failed` and the log that says why, or `pending` and the latest log."""
    written = list(filter(Path.exists, logs))
    failed = next(filter(failure, written), None)
    return ("failed", failed) if failed else ("pending", written[-1] if written else None)
