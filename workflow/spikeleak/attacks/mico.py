"""The `mico` attack in a pool."""

import numpy as np

from spikeleak.attacks.catalogue import MicoOptions
from spikeleak.attacks.mico_classifier import (
    Table,
    alignment_table,
    described_table,
    matrix,
    published_table,
    require_standardised,
    search,
)
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.seeds import derive


def mico(evidence: Evidence, round_: Round, options: MicoOptions) -> AttackScores:
    gram, positions = evidence.gram, evidence.challenge
    assert gram is not None and positions is not None
    # A stand-in has one pair fewer to refer to. The target takes as few, so that their features are alike.
    count = min(options.references, len(round_.references) - 2)

    def answers(model: int) -> Table:
        found = evidence.read(evidence.query, model)
        if options.variant == "published":
            return found | {"hinge": found["hinge"] / evidence.scales[model]}
        return require_standardised(found)

    def table(target: int, of: Round) -> Table:
        references, inside = of.references[:count], of.member[:count, positions]
        products = gram[target, references], gram[references, references], gram[target, target]
        features = answers(target) | alignment_table(*products, inside, options.variant)
        if options.variant == "published":
            return published_table(features)
        return described_table(features, np.stack([answers(each)["loss"] for each in references]), inside)

    def tables(of: Round) -> list[Table]:
        return [table(target, of) for target in of.targets]

    known = [each for stand_in in round_.stand_ins(len(round_.references)) for each in tables(stand_in)]
    found = search(
        matrix(known), round_.member[:, positions], round_.groups, derive(evidence.seed, "mico"), sorted(known[0])
    )
    scores, validation = (np.full((len(models), len(evidence.labels)), np.nan) for models in (round_.targets, known))
    scores[:, positions], validation[:, positions] = found.predict(matrix(tables(round_))), found.held_out
    importance = dict(zip(sorted(known[0]), found.importance.tolist(), strict=True))
    return AttackScores(scores, validation, {"classifier": found.name, "importance": importance}, 0.5)
