"""One challenge model's features, with models of the train phase as references."""

import numpy as np

from spikeleak.challenge.splits import SEEDS, challenge_records, read_seed, read_split
from spikeleak.config.challenge import Challenge
from spikeleak.jobs.context import JobContext
from spikeleak.networks.queries import blackbox
from spikeleak.networks.queries.alignment import against
from spikeleak.networks.queries.whitebox import whitebox
from spikeleak.seeds import generator
from spikeleak.store.metadata import AnswerMetadata


def extract(challenge: Challenge, scenario: str, number: int, context: JobContext) -> None:
    root = challenge.root(context.layout)
    rules, folder = challenge.rules, challenge.folder(root, scenario, number)
    train = [n for n, phase in challenge.phases.items() if phase == "train"]
    # Every target gets equally many, though a train model cannot be its own reference.
    drawn = generator(context.cell.settings.seed, "references", number).permutation([n for n in train if n != number])
    others = [challenge.folder(root, scenario, n) for n in drawn[: min(rules.references, len(train) - 1)]]
    target, *references = (context.network(each / "model.pt") for each in (folder, *others))
    positions = challenge_records(rules, read_seed(folder, SEEDS[0]))
    inputs = context.inputs
    with context.asking("challenge", scenario, number):
        arrays = {
            **{f"whitebox/{name}": array for name, array in whitebox(target, inputs, positions, rules.variant).items()},
            **against(inputs, target, references, positions, rules.variant),
            "inside": np.stack([np.isin(positions, read_split(rules, each).training) for each in others]),
            "outputs": np.stack(
                [blackbox.outputs(network, inputs, positions)["outputs"] for network in (target, *references)]
            ),
            "labels": context.membership.labels[positions],
        }
    output = context.layout.features(challenge.id, f"{scenario}-{number}")
    trained_here = (
        [] if rules.folder else [f"{challenge.family(scenario)}-{n}" for n in (number, *drawn[: len(others)])]
    )
    made_from, download = context.facts(trained_here), challenge.fingerprint(context.layout)
    AnswerMetadata(**made_from, folder=download, counts=target.counts(inputs.steps)).write_with(output, arrays)
