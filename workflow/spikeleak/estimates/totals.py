"""What a plan will cost in disk and in time."""

from spikeleak.config.cell import Cell
from spikeleak.graph.bundles import Bundle, bundles
from spikeleak.graph.task import Task

_START_SECONDS = 6  # of a job, mostly imports
_NO_EFFECT_ON_PACE = ("learning_rate", "lr_decay", "weight_decay", "epochs", "seed", "records", "canaries", "loss")


def models(graph: list[Task]) -> int:
    """Of the studies, where a job makes a pair."""
    return 2 * sum(task.rule in ("train", "convert") for task in graph)


def _steps(job: Bundle) -> list[Task]:
    """The longest training of a bundle makes the shorter ones' models on its way."""
    return [job.leader] if job.is_one_run else job.tasks


def steps(graph: list[Task]) -> list[Task]:
    """The tasks that take time of their own."""
    return [task for job in bundles(graph) for task in _steps(job)]


def disk_bytes(graph: list[Task]) -> float:
    """Under the results folder, within a factor of about two."""
    return sum(task.cost.disk for task in graph)


def hours(graph: list[Task]) -> tuple[float, str]:
    """Training and extraction, one job after another on this machine's device, and that device's name."""
    from spikeleak.estimates.timing import seconds_per_record
    from spikeleak.networks.training.devices import claim_device, describe  # planning alone must not import torch

    paces: dict[str, tuple[float, float]] = {}
    with claim_device() as device:

        def pace(cell: Cell) -> tuple[float, float]:
            key = cell.trained.settings.reset(*_NO_EFFECT_ON_PACE).model_dump_json()
            if key not in paces:
                paces[key] = seconds_per_record(cell, device)
            return paces[key]

        seconds = 0.0
        for job in bundles([task for task in graph if task.cell and (task.cost.trained or task.cost.queried)]):
            seconds += _START_SECONDS
            for task in _steps(job):
                assert task.cell
                training, querying = pace(task.cell)
                seconds += training * task.cost.trained + querying * task.cost.queried
        return seconds / 3600, describe(device)
