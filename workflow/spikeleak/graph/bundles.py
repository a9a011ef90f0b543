"""Tasks that run as one job, because starting a job costs more than a small query, and long runs contain short ones."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import cached_property

from spikeleak.config.cell import Cell
from spikeleak.graph.order import Order, Step
from spikeleak.graph.task import Task, Work
from spikeleak.jobs.logs import failure


def run_of(cell: Cell) -> str:
    """The same for cells whose models come from one run of training, stopped after more or fewer epochs."""
    trained = (cell.ann if cell.settings.method.converted else cell).trained
    s = trained.settings
    # DP-SGD's noise and a cosine are set from the number of epochs, and the user's trainer cannot be stopped.
    if s.private or s.lr_schedule == "cosine" or s.trainer or s.architecture.fixed_features:
        return trained.family
    return Cell(settings=trained.settings.reset("epochs"), source=trained.source, files=trained.files).family


def _epochs(task: Task) -> int:
    assert task.cell
    return task.cell.settings.epochs


def _one_after_another(costs: list[Work]) -> Work:
    total = Work(**{field.name: sum(getattr(cost, field.name) for cost in costs) for field in fields(Work)})
    held_at_once = [field.name for field in fields(Work) if field.name.endswith(("megabytes", "threads"))]
    return replace(total, **{name: max(getattr(cost, name) for cost in costs) for name in held_at_once})


@dataclass
class Bundle:
    """Tasks of one rule. Snakemake knows only the last, the leader, and whatever reads the others waits for it."""

    tasks: list[Task]

    @property
    def leader(self) -> Task:
        return self.tasks[-1]

    @property
    def is_one_run(self) -> bool:
        """Whether its tasks train one pair of models, for more or fewer epochs."""
        return self.leader.rule == "train" and len({task.wildcards["pair"] for task in self.tasks}) == 1

    @cached_property
    def job(self) -> Task:
        """The leader, with the inputs and the cost of all."""
        if len(self.tasks) == 1:
            return self.leader
        inputs = list(dict.fromkeys(path for task in self.tasks for path in task.inputs))
        cost = _one_after_another([task.cost for task in self.tasks])
        if self.is_one_run:
            cost = replace(self.leader.cost, disk=cost.disk)
        return replace(self.leader, inputs=inputs, cost=cost)

    @property
    def order(self) -> Order:
        leader, logs = self.leader, [task.log for task in self.tasks]
        steps = [Step(log=task.log, arguments=list(task.arguments)) for task in self.tasks]
        if self.is_one_run:
            shorter = [str(_epochs(task)) for task in self.tasks[:-1]]
            steps = [Step(log=leader.log, arguments=[*leader.arguments, *shorter])]
        return Order(rule=leader.rule, steps=steps, logs=logs, cost=self.job.cost, needs_torch=leader.needs_torch)


def bundles(tasks: list[Task]) -> list[Bundle]:
    """Every task in one bundle. A task that failed before runs alone, so that it holds up no other again."""
    failed = {task for task in tasks if task.bundle and failure(task.log)}
    # A job that is killed cannot say which of its queries was running, so all of them then run alone.
    suspects = {task.bundle for task in failed if task.rule != "train"}
    groups: dict[object, list[Task]] = defaultdict(list)
    for task in tasks:
        shares = task.bundle and task not in failed and (task.rule == "train" or task.bundle not in suspects)
        groups[(task.rule, task.bundle) if shares else task].append(task)
    return [Bundle(sorted(group, key=_epochs) if len(group) > 1 else group) for group in groups.values()]
