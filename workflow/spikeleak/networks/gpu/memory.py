"""How much of a GPU's memory a job may plan with."""

import torch

_MOST_BYTES = 2**31  # of one layer's outputs: enough to fill any card, and far from the limit of 32-bit indices
_MOST_RECORDS = 1024
_jobs_per_gpu = 1


def share_among(jobs: int) -> None:
    global _jobs_per_gpu
    _jobs_per_gpu = jobs


def share(device: torch.device) -> int:
    """Bytes. Free memory varies from run to run, and so would the batches, and with them a random encoder's draws."""
    return torch.cuda.mem_get_info(device)[1] // _jobs_per_gpu


def for_records(device: torch.device) -> int:
    """Bytes in which a job may keep its records. Jobs that start together all find the card empty."""
    return min(torch.cuda.mem_get_info(device)[0], share(device)) // 4


def records_at_once(device: torch.device, values: float, gradients: bool) -> int:
    """For a network whose largest layer gives this many float32 values a record.

    A forward pass holds about 4 such layers at a time. With gradients, ResNet18 holds about 32.
    """
    budget = min(share(device) // 32, _MOST_BYTES) // (4 if gradients else 1)
    return max(1, min(int(budget / (4 * values)), _MOST_RECORDS))


def gradient_floats(device: torch.device, on_cpu: int) -> int:
    """How many values of records' own gradients to hold at one time."""
    return min(share(device) // 32, 2**30) if device.type == "cuda" else on_cpu
