"""A job's failure, in one line with its fix."""

import errno
import logging
import re

from spikeleak.errors import InputError

log = logging.getLogger("spikeleak")
_LOWER = "Lower batch_size, width, time_steps or the data set's size"
_KEPT = "Finished work is kept."
# torch reports most failed allocations as plain RuntimeErrors, and this file must not import it.
_ON_GPU = re.compile(r"CUDA.*out of memory|CU(BLAS|DNN|SOLVER|FFT)_(STATUS_)?\w*ALLOC(ATION)?_FAILED")
_ON_CPU = re.compile(r"DefaultCPUAllocator|std::bad_alloc|Cannot allocate memory")

OUT_OF_GPU_MEMORY = f"the GPU ran out of memory. {_LOWER}, or execution.jobs_per_gpu, or use a larger card. {_KEPT}"
OUT_OF_MEMORY = f"the job ran out of memory. {_LOWER}, run fewer jobs at once, or give it more memory. {_KEPT}"
KILLED = f"the job was killed, probably because {OUT_OF_MEMORY.replace('the job', 'it')}"


def out_of_memory(error: BaseException | None) -> str | None:
    """Looks at the errors behind this one too, because the user's own code has its errors reworded."""
    while error:
        if not isinstance(error, InputError):
            if _ON_GPU.search(str(error)):
                return OUT_OF_GPU_MEMORY
            if isinstance(error, MemoryError) or _ON_CPU.search(str(error)):
                return OUT_OF_MEMORY
        error = error.__cause__ or error.__context__
    return None


def cause(error: Exception) -> str:
    if message := out_of_memory(error):
        return message
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{error.filename}: the disk is full. Free some space and run again; finished work is kept."
    if isinstance(error, FileNotFoundError):
        return f"{error.filename}: is missing."
    log.error("unexpected error", exc_info=error)
    return f"{type(error).__name__}: {error}"
