"""The white-box features as one would first write them: a record at a time, with a model copy for the extra step."""

import copy

import numpy as np
import torch

from spikeleak.networks.queries.whitebox import noise
from spikeleak.networks.training.objective import make_objective


def features(inputs, network, references, position, published=False, stop_early=True):
    """One record's features, and its gradient products [references, layers]."""
    at = np.array([position])
    x, target = inputs.scaled(inputs.raw(at)), inputs.targets(at)
    label = int(target.argmax())

    scales = {}

    def scale(model):
        """A quarter of the median gap from the top logit to the others, on evenly spread records."""
        if model not in scales:
            with torch.no_grad():
                logits = model.answer(inputs.batch(np.linspace(0, len(inputs) - 1, min(len(inputs), 256)).astype(int)))
            gaps = logits.amax(1, keepdim=True) - logits
            scales[model] = gaps[gaps > 0].quantile(0.5).item() / 4
        return scales[model]

    standardised = not published and not network.votes

    def loss(x, model=network):
        if standardised:
            return torch.nn.functional.cross_entropy(model.answer(inputs.sequence(x)) / scale(model), target)
        return make_objective(model, inputs.recipe)(inputs.sequence(x), target).sum()

    def answer(x):
        return network.answer(inputs.sequence(x))[0]

    def weight_gradients(model):
        weights = [p for p in model.parameters() if p.dim() > 1]
        gradients = torch.autograd.grad(loss(x, model), weights)
        return gradients if published else [g * w.detach().norm() for g, w in zip(gradients, weights, strict=True)]

    found, base = {}, loss(x).item()
    for name, rate in (("descent", -0.1), ("ascent", 0.01)):
        moved = x
        for _ in range(10):
            moved = moved.detach().requires_grad_()
            last = loss(moved)
            moved = moved + rate * (moved if published else torch.autograd.grad(last, moved)[0])
        found[f"{name}_loss"] = (last.item() if published else base) - loss(moved).item()
        found[f"{name}_distance"] = (moved - x).norm().item()

    network.rest()
    twin = copy.deepcopy(network)
    scales[twin] = scales.get(network)
    loss(x, twin).backward()
    norms = [gradient.norm().item() for gradient in weight_gradients(network)]
    found |= {f"gradient_norm_{i}": norm for i, norm in enumerate(norms[:-1] if published else norms, 1)}
    if not published:
        groups = [{"params": p, "lr": 0.05 * p.norm().item() ** 2 / len(p)} for p in twin.parameters()]
        torch.optim.SGD(groups).step()
        found["loss"] = base
        found["extra_step_loss"] = base - loss(x, twin).item()

    with torch.no_grad():
        changes = [loss(x + 0.5 * each).item() - base for each in noise(inputs, at, "merlin", 50, x.shape[1:])[0]]
        found["merlin"] = max(0, np.log(np.linalg.norm(changes) / (base + 1e-10) + 1e-10))
        outputs = answer(x)
        found["hinge"] = (outputs[label] - np.delete(outputs.cpu().numpy(), label).max()).item()
        found["hinge"] /= scale(network) if standardised else 1
        start, lengths = label if published else outputs.argmax(), []
        for direction in 0.1 * noise(inputs, at, "walk", 10, x.shape[1:])[0]:
            changed = (step for step in range(1, 101) if answer(x + step * direction).argmax() != start)
            lengths.append(next(changed, 100) if stop_early else min(changed, default=100))
        found["blind_walk"] = np.mean(lengths)

    products = [
        [(a * b).sum().item() for a, b in zip(weight_gradients(network), weight_gradients(other), strict=True)]
        for other in references
    ]
    return found, np.array(products)
