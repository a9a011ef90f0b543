"""Several altered copies of the same records, in as few passes as the device has room for."""

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor

from spikeleak.auditing.decoding import decoded
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network


def joined(inputs: Inputs, copies: Iterable[Tensor]) -> Iterator[Tensor]:
    """Copies [T, B, ...], joined along the batch. A CPU gains nothing from that, and takes them one by one."""
    copies, room = iter(copies), inputs.records_at_once()
    for first in copies:
        more = list(islice(copies, max(room // first.shape[1] - 1, 0))) if first.is_cuda else []
        yield torch.cat([first, *more], 1) if more else first


def other_decodings(network: Network, outputs: Tensor) -> dict[str, Tensor]:
    """Each [B, classes], from outputs [T, B, classes] on the CPU."""
    if len(outputs) == 1:
        return {}
    steps = network.kind.per_step(outputs.float()).transpose(0, 1).numpy()
    return {name: torch.from_numpy(values) for name, values in decoded(steps).items()}


def answers_to(network: Network, inputs: Inputs, copies: Iterable[Tensor], records: int) -> dict[str, Tensor]:
    """Rates or logits [B, copies, classes], on the CPU, for copies [T, B, ...] of this many records."""
    passes = [network(x).cpu() for x in joined(inputs, copies)]
    answers = [{"outputs": network.kind.mean(each)} for each in passes]
    if not inputs.recipe.trained_on_mean:  # they take room
        answers = [found | other_decodings(network, each) for found, each in zip(answers, passes, strict=True)]
    stacked = {name: torch.cat([each[name] for each in answers]).unflatten(0, (-1, records)) for name in answers[0]}
    return {name: each.transpose(0, 1).contiguous() for name, each in stacked.items()}
