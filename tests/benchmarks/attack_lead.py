"""Each attack's lead over `lira` at 1% FPR, with all of a pool's references and with two.

    python -m tests.benchmarks.attack_lead CONFIG

Run the config first. With two references, each pair of targets is given only the next pair, so the same targets are
attacked either way. The null attacks the same answers under a membership that the models never had.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spikeleak.attacks.catalogue import OUTPUTS, choose_attack
from spikeleak.auditing.evidence import Round
from spikeleak.auditing.protocol import arrange, run_attack
from spikeleak.config.plan import load_plan
from spikeleak.data.records import Records
from spikeleak.jobs.attack import _answers_path, _evidence
from spikeleak.stats.intervals import difference
from spikeleak.store import score_file, stored_membership
from spikeleak.store.metadata import AnswerMetadata

WITH_TWO = ("combined", "spike_trace_outputs", "spike_trace", "activity")


def with_one_pair(ground_truth):
    """Pairs 2k and 2k + 1 are each other's references, as in a pool of 4."""
    rounds = []
    for number, round_ in enumerate(ground_truth.rounds):
        kept = round_.references // 2 == number ^ 1
        rounds.append(Round(round_.targets, round_.references[kept], round_.member[kept], round_.usable[kept]))
    return replace(ground_truth, rounds=rounds)


def show(name, scored, lira):
    def text(*values):
        return "{:.1f} ({:.1f} to {:.1f})".format(*100 * np.array(values))

    figures = [text(each.value, each.low, each.high) for each in (scored.auc(), scored.tpr(0.01))]
    lead = text(*difference(scored.tpr(0.01), lira.tpr(0.01), paired=True))
    print(f"  {name:36} AUC {figures[0]}  TPR {figures[1]}  lead {lead}", flush=True)


def measure(entry, layout):
    cell, models = entry.cell, len(entry.cell.slots)
    membership = stored_membership.of_cell(cell, layout, Records(layout.data(cell.data)))
    counts = AnswerMetadata.read(_answers_path(cell, layout, OUTPUTS, cell.slots[0])).counts
    evidence, ground_truth = _evidence(cell, layout, [], membership, counts), arrange(membership, True)
    stored = {name: score_file.read(layout.scores(cell.id), name, "all", models) for name in entry.attacks}
    for name, scored in stored.items():
        show(f"{name}, {models - 2} references", scored, stored["lira"])
    for name in WITH_TWO:
        scored = run_attack(choose_attack(name), evidence, with_one_pair(ground_truth))[0]["all"]
        show(f"{name}, 2 references", scored, stored["lira"])
        row = scored.row()
        print(f"{'':39}threshold for 1%: found {row['found_at_0.01']:.1%}, accused {row['accused_at_0.01']:.1%}")
    shuffled = membership.member[:, np.random.default_rng(0).permutation(len(membership.rows))]
    null = arrange(replace(membership, member=shuffled), True)
    show("activity, null", run_attack(choose_attack("activity"), evidence, null)[0]["all"], stored["lira"])


if __name__ == "__main__":
    plan = load_plan(Path(sys.argv[1]))
    for entry in plan.entries:
        print(entry.study)
        measure(entry, plan.layout)
