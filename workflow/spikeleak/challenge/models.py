"""Training a challenge's models, laying them out as MICO does, and checking such a folder."""

import torch
from safetensors.torch import load_file

from spikeleak.challenge.splits import SEEDS, read_seed, read_solution, read_split, split
from spikeleak.config.challenge import Challenge
from spikeleak.config.paths import Layout
from spikeleak.errors import InputError
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.train import train_model
from spikeleak.networks.models.weights import restore
from spikeleak.networks.training.loop import Loop
from spikeleak.seeds import derive
from spikeleak.storage import atomic, read_metadata, write_text
from spikeleak.store import dp_folders
from spikeleak.store.metadata import require_whole


def _seeds(challenge: Challenge, scenario: str, number: int) -> list[int]:
    return [derive(challenge.scenarios[scenario].settings.seed, name, number) for name in SEEDS]


def train(challenge: Challenge, scenario: str, number: int, context: JobContext) -> None:
    model, records = (
        f"{challenge.family(scenario)}-{number}",
        split(challenge.rules, _seeds(challenge, scenario, number)),
    )
    if context.cell.settings.private:
        dp_folders.set_apart(context.layout, model)
    loop = Loop(context.layout.checkpoint(model), context.store.fingerprint, challenge.rules.training)
    train_model(context, model, records.training, f"model_{number}", loop)


def lay_out(challenge: Challenge, layout: Layout) -> None:
    """Every phase gets its solution, so that dev and final can be scored. The attack reads only train's."""
    root = challenge.root(layout)
    for scenario, cell in challenge.scenarios.items():
        for number in challenge.phases:
            model, folder = f"{challenge.family(scenario)}-{number}", challenge.folder(root, scenario, number)
            if read_metadata(layout.model_facts(model))["diverged"]:
                raise InputError(f"challenge.scenarios.{scenario}: model {number} diverged. Lower its learning_rate.")
            prefix, seeds = "_module." if cell.settings.dp_epsilon else "", _seeds(challenge, scenario, number)
            weights = load_file(require_whole(layout.weights(model)))
            with atomic(folder / "model.pt") as temporary, temporary.open("wb") as file:
                torch.save({prefix + name: tensor for name, tensor in weights.items()}, file)
            for name, seed in zip(SEEDS, seeds, strict=True):
                write_text(folder / name, f"{seed}\n")
            write_text(folder / "solution.csv", ",".join(map(str, split(challenge.rules, seeds).solution * 1)) + "\n")
            layout.checkpoint(model).unlink(missing_ok=True)


def check_folder(challenge: Challenge, layout: Layout) -> None:
    root = challenge.root(layout)
    if sum(phase == "train" for phase in challenge.phases.values()) < 4:
        raise InputError(f"challenge.folder: {root} needs at least 4 train models a scenario.")
    for scenario, cell in challenge.scenarios.items():
        network = JobContext(cell, layout, torch.device("cpu")).network()
        for number, phase in challenge.phases.items():
            folder = challenge.folder(root, scenario, number)
            restore(network, folder / "model.pt")
            read_seed(folder, SEEDS[0])
            if phase == "train":
                read_split(challenge.rules, folder)
            elif (folder / "solution.csv").exists():
                read_solution(challenge.rules, folder)
