"""Training the chosen candidate on all records, and writing the folder that is handed out."""

from pathlib import Path

import numpy as np
import torch

from spikeleak.auditing.gate import is_too_lax
from spikeleak.config.cell import ALL, Cell
from spikeleak.config.plan import Plan
from spikeleak.data.kinds import Kind
from spikeleak.data.sources import Source
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.collect import collect
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.train import train_on_all
from spikeleak.names import md5
from spikeleak.networks.guarantee import Guarantee
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import network_for
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.nir_export import Inexpressible, write_nir
from spikeleak.networks.models.reservoir import FrontEnd
from spikeleak.networks.models.weights import arrays_of
from spikeleak.networks.recipe import Recipe
from spikeleak.report.gate import nothing_passes
from spikeleak.report.model_card import Released, model_card
from spikeleak.storage import write_arrays, write_text
from spikeleak.store import release_folder
from spikeleak.store.dp_claims import claims
from spikeleak.store.metadata import WITHHELD, Gathered, ModelMetadata, require_whole
from spikeleak.store.release_folder import CARD, FACTS, GRAPH, WEIGHTS, ReleaseMetadata


def _describe_inputs(inputs: Inputs) -> str:
    store, recipe = inputs.store, inputs.recipe
    if store.kind.binned:
        equal = "duration" if recipe.framing == "time" else "numbers of events"
        what = f"A recording is cut into {inputs.steps} parts of equal {equal}, and each step has one part's counts."
    elif not store.kind.still:
        what = "Each step has one frame or row of a record, or the sum of several where it has more."
    else:
        what = "A record is repeated at every step."
    if store.kind is Kind.images and not store.as_stored and store.values.dtype == np.uint8:
        what += " Its values run from 0 to 1: divide bytes by 255."
    elif store.kind is Kind.images and not store.as_stored:
        what += (
            " Arrays with negative values, or none that reaches 2, were used as they are. Others were divided by 255 or"
            " by their largest value, whichever is more, and 16-bit files by their white."
        )
    if inputs.shape[0] != store.shape[0]:
        what += " Every channel holds the mean of the record's channels."
    if recipe.architecture.standardize:
        what += " A built-in data set is then standardised with its published mean and deviation."
    if not (store.kind.still or recipe.fed_as_snn or store.as_stored):
        what += " Each record is divided by its largest value."
    code = " Loading it needs the code that its settings name." if recipe.own_layers in recipe.hooks else ""
    return f"`x` has the shape [{inputs.steps} steps, records, {', '.join(map(str, inputs.shape))}]. {what}{code}"


def _write_graph(network: Network, recipe: Recipe, path: Path) -> str:
    """Returns what the card says of it."""
    try:
        dt = write_nir(network, recipe, path)
    except Inexpressible as error:
        return f"There is no NIR graph, because NIR cannot express {error}."
    front_end = next((each for each in network.modules() if isinstance(each, FrontEnd)), None)
    fed = "It takes `model.encode(x)`, whose values are spikes." if network.encoder else "It takes `x`."
    return (
        f"`{GRAPH}` is the same network as a NIR graph. {front_end.description if front_end else fed} Run it from rest "
        f"with dt = {dt:g}, and add up its outputs over the steps. The largest names the class."
    )


def _guarantee(context: JobContext, stored: ModelMetadata, limit: float | None) -> Guarantee | None:
    """The model's own, if it holds. The gate has seen only those of the audited models."""
    claim = claims(context.cell, context.layout, [ALL])
    guarantee = stored.privacy if claim.get("for_release") else None
    if stored.diverged:
        raise InputError("release: the model diverged on all records, so nothing is released. Lower its learning_rate.")
    if limit and (guarantee is None or guarantee.epsilon > limit):
        cause = claim.get("no_epsilon_because") or ""
        raise InputError(f"release: on all records the model keeps no epsilon of {limit:g}. {cause}")
    if limit and guarantee and is_too_lax(guarantee.delta, len(context.store)):
        raise InputError(f"release: a dp_delta of {guarantee.delta:g} is too large for {len(context.store):,} records.")
    return guarantee


def _public(cell: Cell, guarantee: Guarantee | None) -> Cell:
    """Without the data's declaration, and without an epsilon that does not hold."""
    settings = cell.settings if guarantee else cell.settings.reset("dp_epsilon", "dp_delta", "dp_unit")
    return Cell(settings=settings, source=Source(name=cell.source.name))


def release(plan: Plan, device: torch.device) -> None:
    layout, progress = plan.layout, Progress(plan)
    run, key = collect(progress), progress.freshness.report_key(progress.finished())
    if not all(result.gate for result in run.candidates):
        raise InputError("release: the data or code changed during the run. Run the same command again.")
    if run.chosen is None:
        raise InputError(f"release: {nothing_passes(run)}")
    audited = plan.cells[run.chosen.cell]
    context = JobContext(audited.on_all_records, layout, device, pair=None)
    train_on_all(context)
    cell, store = context.cell, context.store
    stored = ModelMetadata.read(layout.model_facts(cell.model(ALL)))
    guarantee = _guarantee(context, stored, (plan.config.gate or {}).get("epsilon"))
    network = network_for(context.inputs, fast=False, weights=require_whole(layout.weights(cell.model(ALL)))).cpu()
    network.rest()
    with release_folder.replacing(layout) as folder:
        write_arrays(folder / WEIGHTS, arrays_of(network.stored.state_dict()), {})
        model = Released(
            store.table["subject"].nunique() if guarantee and guarantee.unit == "subject" else len(store),
            store.classes,
            _describe_inputs(context.inputs),
            _write_graph(network, cell.recipe, folder / GRAPH),
            (guarantee.epsilon, guarantee.delta) if guarantee else None,
            len(audited.slots),
        )
        write_text(folder / CARD, model_card(run, model))
        files = {path.name: md5(path) for path in sorted(folder.iterdir())}
        # Each field is named, so that none which follows from the records can slip in later.
        kept = stored.model_dump(include={"shape", "classes", "still", "settings"})
        public = {"fingerprint": WITHHELD, "cell": _public(cell, guarantee), "privacy": guarantee}
        ReleaseMetadata(**kept, **public, checksum=files[WEIGHTS], files=files).write(folder / FACTS)  # type: ignore[arg-type]
    Gathered(key=key, files=list(files)).write(layout.released)
    print(f"The model is released in {layout.release}. Read its {CARD} before you hand it out.")
