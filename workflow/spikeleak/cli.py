"""The `spikeleak` command."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from spikeleak import __version__
from spikeleak.config.paths import WORKFLOW
from spikeleak.config.plan import Plan, load_plan
from spikeleak.config.schema import read_config
from spikeleak.config.settings import DEFAULTS
from spikeleak.errors import InputError, located
from spikeleak.estimates import forecast, memory_limits, totals
from spikeleak.graph.build import tasks
from spikeleak.graph.progress import Progress, failed_or_pending
from spikeleak.graph.task import Task
from spikeleak.jobs.failures import out_of_memory
from spikeleak.jobs.logs import failure
from spikeleak.jobs.running import is_running
from spikeleak.report.labels import label, setting_names, varying, words
from spikeleak.report.terminal import show
from spikeleak.store.metadata import CellMetadata
from spikeleak.store.unused import unused

__all__ = ["WORKFLOW", "main"]  # the Snakefiles that `spikeleak init` writes import the first

app = typer.Typer(
    help="Plan and inspect spikeleak runs. Snakemake runs them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
ConfigFile = Annotated[Path, typer.Argument(help="The config file, or a results folder.")]
_SNAKEFILE = """\
# The rules come with the installed package, so that upgrading it upgrades them.
from spikeleak.cli import WORKFLOW


include: str(WORKFLOW / "Snakefile")


# Snakemake takes no default target from an included file.
rule default:
    input:
        rules.all.input,
"""


class Format(StrEnum):
    table = "table"
    csv = "csv"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spikeleak {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version, and exit.")
    ] = False,
) -> None:
    pass


def _names(grid: Plan) -> list[str]:
    differing = {study: ["dataset", "strategy", *varying(entries)] for study, entries in grid.studies.items()}
    return [label(entry, differing[entry.study]) for entry in grid.entries]


def _print_table(grid: Plan) -> None:
    rows = [
        (
            e.study,
            e.cell.id,
            name,
            2 * e.cell.pairs,
            len(e.attacks),
            f"{memory_limits.need_of(e).memory().gpu / 1000:.1f}",
        )
        for e, name in zip(grid.entries, _names(grid), strict=True)
    ]
    show(("Study", "Cell", "Settings", "Models", "Attacks", "GPU GB"), rows)


def _print_csv(grid: Plan) -> None:
    from spikeleak.report.formats import csv_text, frame

    rows = [{"study": e.study, "cell": e.cell.id, **e.values, "attacks": " ".join(e.attacks)} for e in grid.entries]
    names = setting_names([DEFAULTS, *(entry.values for entry in grid.entries)])
    print(csv_text(frame(rows, ("study", "cell", *names, "attack_options", "attacks"))), end="")


@app.command()
def plan(
    config: ConfigFile = Path("config.yaml"),
    format: Annotated[Format, typer.Option(case_sensitive=False, help="csv has every setting.")] = Format.table,
    trial: Annotated[bool, typer.Option(help="Time a few steps of each network, and estimate the hours.")] = False,
) -> None:
    """List each study's cells, the skipped ones and why, and what the grid will cost."""
    grid = _load(config)
    with located(f"{config}: "):
        memory_limits.refuse_what_cannot_fit(grid)
    if format is Format.csv:
        _print_csv(grid)
    elif grid.entries:
        _print_table(grid)
    notes = [
        f"Skipped in {study} ({count}): {reason}."
        for (study, reason), count in Counter((s.study, s.reason) for s in grid.skipped).items()
    ]
    if len(grid.skipped) <= 20:
        shown = ("dataset", "model", "strategy", "augmentation", "dp_epsilon")
        notes = [
            f"Skipped in {s.study}: {words({n: s.written.get(n) for n in shown})}: {s.reason}." for s in grid.skipped
        ]
    if grid.challenge:
        notes.append(
            f"MICO challenge: {len(grid.challenge.phases)} models in each of {', '.join(grid.challenge.scenarios)}."
        )
    graph = tasks(grid)
    notes += forecast.sentences(grid, graph)
    if trial:
        notes.append(
            "About {:.2f} hours of training and extraction, one job at a time on this machine's {}.".format(
                *totals.hours(graph)
            )
        )
    print(*dict.fromkeys(notes), sep="\n", file=sys.stderr if format is Format.csv else sys.stdout)


def _load(config: Path, **overrides: object) -> Plan:
    """A results folder stands for the config that it holds, and is looked for where there is no other."""
    if config == Path("config.yaml") and not config.exists() and Path("results/config.yaml").exists():
        config = Path("results")
    return load_plan(config / "config.yaml" if config.is_dir() else config, overrides)


def _state(progress: Progress, tasks: list[Task]) -> tuple[str, Path | None]:
    logs = progress.logs_of_open(tasks)
    running = next(filter(is_running, logs), None)
    return ("running", running) if running else failed_or_pending(logs)


def _challenge_rows(progress: Progress) -> Iterator[tuple[str, str, str, Path | None]]:
    challenge, submit = progress.plan.challenge, progress.maker.get(progress.layout.challenge_facts)
    if not challenge or not submit:
        return
    for scenario in challenge.scenarios:
        tasks = [task for task in progress.tasks if task.wildcards.get("scenario") == scenario]
        asked = len(tasks) if progress.reportable(submit) else sum(map(progress.reportable, tasks))
        state, log = ("done", None) if asked == len(tasks) else _state(progress, tasks)
        yield "challenge", f"{scenario}: {asked} of {len(tasks)} models attacked", state, log
    yield (
        "challenge",
        "submission",
        *(("done", submit.log) if progress.reportable(submit) else _state(progress, [submit])),
    )


@app.command()
def status(config: ConfigFile = Path("config.yaml")) -> None:
    """Show which cells are done, running, failed or pending, with their logs."""
    grid = _load(config)
    progress, rows = Progress(grid), list[tuple[str, str, str, Path | None]]()
    for entry, name in zip(grid.entries, _names(grid), strict=True):
        if progress.done(entry):
            note = CellMetadata.read(grid.layout.cell_facts(entry.cell.id)).summary.status
            rows.append(
                (entry.study, name, "done" if note == "ok" else f"done ({note})", progress.results_of(entry)[0].log)
            )
        else:
            rows.append((entry.study, name, *_state(progress, progress.results_of(entry))))
    rows += _challenge_rows(progress)
    show(("Study", "Cell", "Status", "Log"), [(*row, log or "") for *row, log in rows])
    for log in dict.fromkeys(log for _, _, state, log in rows if log and state == "failed"):
        print(f"{log}: {failure(log)}")
    counts = Counter(state.split()[0] for _, _, state, _ in rows)
    print(", ".join(f"{counts[state]} {state}" for state in ("done", "failed", "pending", "running")))


@app.command()
def report(config: ConfigFile = Path("config.yaml")) -> None:
    """Build the tables, figures and report from the cells that are finished, marked as partial."""
    from spikeleak.jobs.gather import gather

    gather(_load(config))


def _warn_of_another_config(grid: Plan, config: Path) -> None:
    root, judged = grid.layout.root, {"gate", "studies", "defaults", "override", "only"}
    with suppress(InputError):
        if read_config(root / "config.yaml").model_dump(include=judged) != grid.config.model_dump(include=judged):
            other = f"the last run had another config, for which the command is `spikeleak gate {root}`"
            print(f"warning: this judges {config}, and {other}.", file=sys.stderr)


@app.command()
def gate(config: ConfigFile = Path("config.yaml")) -> None:
    """Exit with 0 if every cell passes the config's gate, 1 if one does not, and 2 for bad input or unfinished work."""
    from spikeleak.jobs.collect import collect
    from spikeleak.report.gate import lines

    grid = _load(config)
    if not grid.config.gate or not grid.entries:
        raise InputError(f"{config}: gate: needs studies, and limits such as `gate: {{auc: 0.55, epsilon: 8}}`.")
    run = collect(Progress(grid))
    print(*lines(run), sep="\n")
    for each in grid.skipped:
        print(f"{each.study} ({words(each.written)}) was skipped, and is not judged: {each.reason}.")
    _warn_of_another_config(grid, config)
    if not all(result.gate for result in run.results):
        raise InputError("some cells are not finished, or their data or code has changed. Run Snakemake first.")
    raise typer.Exit(0 if all(result.gate and result.gate.passes for result in run.results) else 1)


@app.command()
def clean(
    config: ConfigFile = Path("config.yaml"),
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
) -> None:
    """List the stored files that the config no longer uses. Another config may still use them."""
    from spikeleak.jobs.gather import lost_inputs

    progress = Progress(_load(config, only=[]))  # `only` leaves studies out of a run, and not out of use
    root = progress.layout.root
    if cause := next(lost_inputs(progress), None):
        raise InputError(f"{cause} So results cannot be matched to the config. Nothing was deleted.")
    paths, sizes = unused(progress), Counter[str]()
    for path in paths:
        folder, name, *_ = path.relative_to(root).parts
        sizes[folder if folder in ("logs", "benchmarks") else f"{folder}/{name}"] += path.stat().st_size
    if paths:
        show(("Not used, in", "MB"), [(root / name, f"{size / 1e6:.2f}") for name, size in sizes.items()])
    if yes:
        if any(map(is_running, root.glob("logs/*/*.running"))) or any(Path(".snakemake/locks").glob("*")):
            raise InputError(
                "a run is in progress, so nothing was deleted. If it was killed, run `snakemake --unlock`."
            )
        for path in paths:
            path.unlink()
            with suppress(OSError):  # at the first folder that holds something else
                for folder_of in path.relative_to(root).parents[:-2]:
                    (root / folder_of).rmdir()
    outcome = "were deleted." if yes else "are not used. `--yes` deletes them, also where another config needs them."
    print(f"{len(paths)} files of {sizes.total() / 1e6:.2f} MB {outcome}" if paths else "Every stored file is in use.")


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or existing folder.")]) -> None:
    """Make a working folder in which the Snakemake commands run."""
    presets = [path.relative_to(WORKFLOW) for path in sorted(WORKFLOW.glob("workflow/presets/*.yaml"))]
    copied = [Path("config.yaml"), Path("slurm/config.yaml"), Path("profiles/default/config.yaml"), *presets]
    if taken := [str(name) for name in (Path("Snakefile"), *copied) if (folder / name).exists()]:
        raise InputError(f"{folder}: already has {', '.join(taken[:3])}. Nothing was changed. Choose another folder.")
    for name in copied:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(WORKFLOW / name, folder / name)
    (folder / "Snakefile").write_text(_SNAKEFILE)
    print(f"Made {folder}. In it, run: snakemake --cores all")


@app.command("check-gpu")
def check_gpu() -> None:
    """Check that this machine's GPU agrees with the CPU, and time it. Takes under 8 minutes, and needs no data."""
    from spikeleak.networks.gpu import check  # the other commands start without torch

    raise typer.Exit(check.main())


def main() -> None:
    try:
        app()
    except Exception as error:
        shortage = out_of_memory(error)
        if not shortage and not isinstance(error, InputError | OSError):
            raise
        print(f"error: {shortage or error}", file=sys.stderr)
        sys.exit(2)
