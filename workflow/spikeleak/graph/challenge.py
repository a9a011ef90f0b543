"""The jobs of a MICO challenge."""

from collections.abc import Iterator
from pathlib import Path

from spikeleak.config.challenge import Challenge
from spikeleak.config.paths import Layout
from spikeleak.estimates import job_costs
from spikeleak.graph.task import Task


def _training(challenge: Challenge, layout: Layout, scenario: str, ready: list[Path]) -> Iterator[Task]:
    cell, family = challenge.scenarios[scenario], challenge.family(scenario)
    described, cost = challenge.for_training(scenario).to_json(), job_costs.challenge_train(cell, challenge.rules)
    for number in map(str, challenge.phases):
        model, given = f"{family}-{number}", {"family": family, "number": number}
        outputs = [path(model) for path in (layout.model_facts, layout.weights)]
        log = layout.log("challenge_train", model)
        yield Task(
            "challenge_train", given, ready, outputs, log, [described, number], cost, facts=outputs[:1], cell=cell
        )


def challenge_tasks(challenge: Challenge, layout: Layout) -> Iterator[Task]:
    first, described = next(iter(challenge.scenarios.values())), challenge.to_json()
    ready, models, answers = [layout.checked, *layout.prepared(first.data)], [], []
    for scenario in () if challenge.rules.folder else challenge.scenarios:
        for task in _training(challenge, layout, scenario, ready):
            models += task.outputs
            yield task
    verified, log = [layout.challenge_verified], layout.log("challenge_folder", challenge.id)
    yield Task("challenge_folder", {}, ready + models, verified, log, [described], gate=True)
    for scenario, cell in challenge.scenarios.items():
        cost = job_costs.challenge_extract(cell, challenge.rules)
        for number in map(str, challenge.phases):
            given, outputs = (
                {"scenario": scenario, "number": number},
                [layout.features(challenge.id, f"{scenario}-{number}")],
            )
            log, arguments = (
                layout.log("challenge_extract", f"{challenge.id}-{scenario}-{number}"),
                [described, scenario, number],
            )
            answers += outputs
            yield Task("challenge_extract", given, verified, outputs, log, arguments, cost, facts=outputs, cell=cell)
    outputs, log = layout.submission, layout.log("challenge_submit", challenge.id)
    inputs, cost = verified + answers, job_costs.challenge_submit(challenge.rules)
    yield Task("challenge_submit", {}, inputs, outputs, log, [described], cost, facts=outputs[:1], cell=first)
