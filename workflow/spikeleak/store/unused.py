"""Which stored files a config uses, and which it does not."""

from pathlib import Path

from spikeleak.config.cell import ALL
from spikeleak.graph.progress import Progress
from spikeleak.report import ownership
from spikeleak.store import inventory
from spikeleak.store.opened_files import FILE


def _by_use(progress: Progress) -> dict[Path, bool]:
    layout, challenge = progress.layout, progress.plan.challenge
    exact = {path for task in progress.tasks for path in task.outputs}
    names = {path.parent.name for path in exact} | {task.log.stem for task in progress.tasks}
    released = (cell.on_all_records for cell in progress.plan.candidates)
    names |= {each.model(ALL) for cell in released for each in (cell, cell.ann)}
    # A setting such as `target_weights`, or the user's code, may point into another config's models.
    read = (key for task in progress.tasks for path in task.facts for key in _files_read(progress, path))
    mentioned = progress.plan.config.model_dump_json() + " ".join(read)

    def is_used(path: Path) -> bool:
        folder, name, *_ = path.relative_to(layout.root).parts
        if folder == "challenge":
            return bool(challenge and (name == "predictions" or path.is_relative_to(challenge.root(layout)))) or (
                path.relative_to(layout.root).parts[2] in mentioned and name == "models"
            )
        if folder in ("logs", "benchmarks", "sources"):
            return path.stem in names or name == "spellings"
        return name in mentioned or (path in exact if folder == "features" else name in names)

    return {path: is_used(path) for path in inventory.stored(layout)}


def _files_read(progress: Progress, facts: Path) -> list[str]:
    made = progress.freshness.origin(facts)
    return [key for key in (made and made.code) or () if key.startswith(FILE)]


def unused(progress: Progress) -> list[Path]:
    return [path for path, used in _by_use(progress).items() if not used]


def in_use(progress: Progress) -> list[Path]:
    """The results that the plan's jobs made, with their by-products and the report."""
    layout, root = progress.layout, progress.layout.root
    made = {path.parent.name for task in progress.tasks for path in task.outputs}
    parts = {path: path.relative_to(root).parts for path, used in _by_use(progress).items() if used}
    files = [path for path, (folder, name, *_) in parts.items() if name in made or folder == "challenge"]
    if progress.plan.challenge and progress.freshness.origin(layout.challenge_facts):
        files += layout.submission
    files += [layout.gathered, *map(root.joinpath, ownership.as_written(root, ownership.ours(root, ())))]
    return list(filter(Path.is_file, files))
