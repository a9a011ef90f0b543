"""Which of a profile's `default-resources` apply to jobs with a GPU, and which to jobs without.

Snakemake gives the defaults to every rule, and its Slurm plugin asks for a GPU wherever it finds a `gpu_model`.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

_OF_GPUS = ("gpu", "gpus", "nvidia_gpu", "gpu_model", "gpu_manufacturer", "cpus_per_gpu", "tasks_per_gpu")
# For jobs with a GPU, each of these takes the place of the Slurm plugin's key that follows it.
_FOR_GPU_JOBS = {
    "gpu_partition": "slurm_partition",
    "gpu_constraint": "constraint",
    "gpu_account": "slurm_account",
    "gpu_qos": "qos",
    "gpu_extra": "slurm_extra",
}
# With this key the plugin starts a job without srun, which it would run without SLURM_CONF. At 0 it asks for no MPI.
_WITHOUT_SRUN = {"mpi": 0}


def _value_of(resource: Any) -> Callable[..., Any]:
    """Snakemake holds each default as an expression, which it evaluates for each job."""
    return lambda wildcards, **job: resource.evaluate(wildcards, **job).value


def _generic_resources(defaults: Mapping[str, Any]) -> str:
    return str(defaults["gres"].raw) if "gres" in defaults else ""


def _refused_request(defaults: Mapping[str, Any]) -> str | None:
    """`model:count`, if the profile names a model with a hyphen, such as v100-32, which the plugin refuses."""
    asked = re.fullmatch(r"gpu:([^:,]+)(?::(\d+))?", _generic_resources(defaults).strip("'\""))
    model = asked[1] if asked else str(defaults["gpu_model"].raw).strip("'\"") if "gpu_model" in defaults else ""
    if "-" not in model:
        return None
    return f"{model}:{(asked and asked[2]) or 1}"


def without_gpu(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A rule's resources that override the defaults. None unsets one."""
    unset = [*_OF_GPUS, *_FOR_GPU_JOBS]
    if "gpu" in _generic_resources(defaults):
        unset.append("gres")
    return dict.fromkeys(unset) | _WITHOUT_SRUN


def with_gpu(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """One GPU, unless the profile says `gpu: 0`."""
    if "gpu" in defaults and defaults["gpu"] == 0:
        return without_gpu(defaults)
    resources: dict[str, Any] = {key: _value_of(defaults[own]) for own, key in _FOR_GPU_JOBS.items() if own in defaults}
    resources |= _WITHOUT_SRUN
    if request := _refused_request(defaults):  # it hands `gpu` to --gpus as it is
        return without_gpu(defaults) | resources | {"gpu": request}
    if "gpu" in _generic_resources(defaults):  # Slurm refuses a job that asks for its GPU in two ways that differ
        return resources | {"gpu": None, "gpu_model": None}
    return resources | {"gpu": 1}
