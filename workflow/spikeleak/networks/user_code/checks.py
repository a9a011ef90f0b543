"""Whether an own network's answer for a record depends on that record alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from spikeleak.errors import InputError
from spikeleak.hooks import blamed
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import seeded
from spikeleak.networks.training.unnoised import refuse_change, unnoised_state
from spikeleak.networks.user_code.network import OwnNetwork
from spikeleak.networks.user_code.probe import excited

_GAINS = (1, 4, 16, 128)
_DRAWS = 16
_DEVIATIONS = 8  # chance alone goes this far in fewer than one of 10^8 comparisons


def answer(network: Network, x: Tensor, seed: int = 0) -> Tensor:
    """[B, F]: the mean outputs and potentials."""
    with seeded(seed), torch.no_grad():
        answers = network.observe(x)
    return torch.cat([each.mean(0) for each in (answers.outputs, answers.potential) if each is not None], 1)


def same(first: Tensor, second: Tensor) -> bool:
    scale = float(first.nan_to_num(0, 0, 0).abs().max())
    return first.shape == second.shape and torch.allclose(first, second, 1e-4, 1e-5 * scale, equal_nan=True)


def _alike(first: Callable[[int], Tensor], second: Callable[[int], Tensor]) -> bool:
    """Whether two ways to answer, given a seed, agree.

    A Poisson sampler uses more random numbers for larger values, so one record can shift the draws of the next.
    Answers that differ under one seed are therefore compared over many.
    """
    if same(first(0), second(0)):
        return True
    a, b = (torch.stack([ask(seed) for seed in range(_DRAWS)]).double() for ask in (first, second))
    error = ((a.var(0) + b.var(0)) / _DRAWS).sqrt()
    return not ((a.mean(0) - b.mean(0)).abs() > _DEVIATIONS * error + 1e-5 * a.abs().amax()).any()


def _remembers(network: Network, x: Tensor) -> bool:
    before = answer(network, x)
    answer(network, x.roll(1, 1), seed=1)
    return not same(before, answer(network, x))


def _mixes(network: Network, x: Tensor) -> bool:
    """Whether answers depend on the rest of the batch.

    Every second record stays, and the others are replaced. Those that stay are dimmed, so that a division by the
    batch's maximum shows too.
    """
    first = x.clone()
    first[:, 1::2] /= 2
    second = first.clone()
    second[:, ::2] = first[:, 1:2] / 4  # not the same records in another order, whose mean could be the same
    return not _alike(lambda seed: answer(network, first, seed)[1::2], lambda seed: answer(network, second, seed)[1::2])


def require_independence(network: Network, x: Tensor, training: bool = False) -> None:
    """`x` [T, B, ...] is a few records."""
    network.train(training)
    fed, fix = (
        (network.fed, "a `predict` function")
        if isinstance(network, OwnNetwork)
        else ("one step [B, ...] at a time", "its reset()")
    )
    for gain in _GAINS:
        with seeded(0), excited(network, gain):
            try:
                remembers, mixes = _remembers(network, x), _mixes(network, x)
            except InputError:
                if gain == 1:
                    raise
                return  # such weights may overflow
        if remembers:
            raise InputError(
                f"{network.culprit} answers the same records differently after another call. Most likely it keeps "
                f"state, which {fix} must reset. Or it draws from a generator of its own: use the global "
                "ones of torch, numpy.random or random, which are seeded."
            )
        if mixes:
            raise InputError(
                f"{network.culprit} gives an answer for one record that depends on the others in its batch. It "
                f"was fed {fed}. Most likely it takes the batch axis for time, or it normalises over the batch."
                + (" A `predict` function can feed it in any way." if isinstance(network, OwnNetwork) else "")
            )


def _training_pass(network: Network, x: Tensor) -> Tensor:
    """The outputs' gradients, as one vector. A surrogate that adapts changes these, and no answer."""
    with seeded(0):
        outputs = network(x)
    weights = [each for each in network.parameters() if each.requires_grad]
    if not (outputs.requires_grad and weights):
        return torch.zeros(1)
    with blamed("dp_epsilon", f"the backward pass of {network.culprit}"):
        found = torch.autograd.grad((outputs + 1).square().sum(), weights, materialize_grads=True)
    return torch.cat([each.to_dense().flatten() for each in found])


def require_no_unnoised_state(network: Network, x: Tensor) -> None:
    """Under DP, nothing but the noised gradient may carry a record into the model, or on to the next record."""
    for gain in _GAINS[:3]:
        with seeded(0), excited(network, gain):
            before = unnoised_state(network, parameters=True)
            first, gradients = answer(network.train(), x), _training_pass(network, x)
            _training_pass(network, x.roll(1, 1) / 2)
            refuse_change(before, unnoised_state(network, parameters=True))
            if not (same(first, answer(network, x)) and same(gradients, _training_pass(network, x))):
                raise InputError(
                    f"dp_epsilon: {network.culprit.partition(': ')[2]} remembers earlier training passes, so one "
                    "record would change the gradients of others, beyond dp_clip. Remove whatever it adapts outside "
                    "the optimizer."
                )
