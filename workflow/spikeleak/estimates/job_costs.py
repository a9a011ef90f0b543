"""The cost of each kind of job, from its cell. `cluster/resources.py` adds spare memory, and applies the limits."""

from dataclasses import fields

from spikeleak.attacks.catalogue import ATTACKS, ClassifierOptions, Query
from spikeleak.config.cell import Cell
from spikeleak.config.challenge import Rules
from spikeleak.estimates.cell_cost import Cost
from spikeleak.graph.task import Work

_WHITE_BOX_PASSES = 500
_PRIVATE_STEP = 4  # times an ordinary step's work, for each record's own gradient
_CLASSIFIER_SECONDS = 8e-6  # for one row and epoch of the paper's attack classifier, on a slow core
_POOL_ROWS = 2000  # on which a pool fits each classifier
_PREPARED_BYTES_A_MINUTE = 2e8  # through a slow decoder and a network file system
_FILES_A_MINUTE = 2000
_PRODUCTS_A_MINUTE = 1e12  # of two numbers that a GPU must fetch from its memory


def _passes(query: Query) -> int:
    """Forward passes that a query costs a record, each time that it is asked."""
    options = dict(query.options)
    fixed = {"trace": 8, "whitebox": _WHITE_BOX_PASSES}
    return fixed.get(query.name) or options.get("views") or options.get("draws") or 1


def _answer_bytes(cell: Cell, query: Query) -> int:
    """For one record, with ten classes. An SNN's plain answers include the potentials of up to 128 neurons."""
    if query.name == "outputs":
        return 500 if cell.settings.method.spikes else 50
    return 40 * (query.arguments.get("views") or query.arguments.get("draws") or 5)


def prepare(cell: Cell) -> Work:
    data, own = Cost(cell).data, cell.source.own
    # One file of arrays is read whole, then checked and converted. It may hold 8 bytes for each one that is stored.
    whole = own and own.location.is_file() and cell.source.facts.layout
    megabytes = 3000 + (12 * data.bytes / 1e6 if whole else 0)
    minutes = 30 + data.bytes / _PREPARED_BYTES_A_MINUTE + data.records / _FILES_A_MINUTE
    return Work(megabytes, minutes, threads=8 if own or cell.source.facts.archives else 1, disk=data.bytes)


def _training(c: Cost, models: int, records: int) -> Work:
    s = c.cell.settings
    # A readout's steps cost less than one pass through the fixed layers.
    trained = models * records * s.copies * (1 if s.architecture.fixed_features else c.schedule.epochs)
    minutes = c.minutes(3 * trained * (_PRIVATE_STEP if s.private else 1))
    disk = models * (4 * c.network.parameters + 20 * c.records)
    return Work(c.training(records).host, minutes, c.threads, trained=trained, disk=disk)


def train(cell: Cell) -> Work:
    c = Cost(cell)
    return _training(c, 2, c.train_records)


def release(candidates: list[Cell]) -> Work:
    """Of the costliest, since any may be chosen."""
    costs = [_training(c, 1, c.records) for c in (Cost(cell.on_all_records) for cell in candidates)]
    return Work(**{field.name: max(getattr(cost, field.name) for cost in costs) for field in fields(Work)})


def convert(cell: Cell) -> Work:
    c = Cost(cell)
    return Work(c.querying(models=2).host, c.minutes(4 * c.records), c.threads, disk=2 * 4 * c.network.parameters)


def extract(cell: Cell, query: Query, models: int) -> Work:
    c = Cost(cell)
    records = models * min(dict(query.options).get("records", c.records), c.records)
    queried, disk = records * _passes(query) * query.repeats, records * _answer_bytes(cell, query)
    # A query cannot resume, so it gets generous time. Any query may be one that takes gradients.
    return Work(c.querying(gradients=True).host, c.minutes(8 * queried), c.threads, queried=queried, disk=disk)


def align(cell: Cell) -> Work:
    c, models = Cost(cell), len(cell.all_slots)
    gradients = models * min(cell.attack("mico").options.records, c.records)
    products = gradients * models / 2 * c.network.parameters  # each model's gradient times each other's
    minutes = c.minutes(8 * 3 * gradients) + products / _PRODUCTS_A_MINUTE
    return Work(c.querying(models, gradients=True).host, minutes, c.threads)


def _attack_mb(c: Cost) -> float:
    return 1500 + 2 * c.cell.pairs * c.records * 1e-3


def _classifier_minutes(c: Cost) -> float:
    """Of all the attacks that fit a classifier, each on a shadow model's rows and then on both halves of them."""
    cell = c.cell
    if cell.settings.protocol == "pool":
        rows = cell.pairs * min(c.records, _POOL_ROWS)
    else:  # as many members as non-members
        rows = 2 * min(c.train_records, c.records // 2 - c.train_records)
    fitted = (name for name, each in ATTACKS.items() if each.options is ClassifierOptions)
    return 2 * rows * sum(cell.attack(name).options.epochs for name in fitted) * _CLASSIFIER_SECONDS / 60


def attack(cell: Cell, attacks: int) -> Work:
    c = Cost(cell)
    minutes = 20 + c.records * cell.pairs / 5000 + _classifier_minutes(c)
    return Work(_attack_mb(c), minutes, disk=2 * cell.pairs * c.records * 10 * attacks)


def attack_epochs(cell: Cell) -> Work:
    c = Cost(cell)
    return Work(_attack_mb(c), 20 + c.schedule.epochs * (c.records / 100_000 + _classifier_minutes(c)))


def challenge_train(cell: Cell, rules: Rules) -> Work:
    return _training(Cost(cell), 1, rules.training)


def challenge_extract(cell: Cell, rules: Rules) -> Work:
    c, models = Cost(cell), 1 + min(rules.references, rules.models.train)
    queried = 2 * rules.challenge_size * (_WHITE_BOX_PASSES + 4 * models)
    return Work(2000 + c.querying(models, gradients=True).host, c.minutes(8 * queried), c.threads, queried=queried)


def challenge_submit(rules: Rules) -> Work:
    """A search among four classifiers, on a row for each model and record."""
    rows = len(rules.scenarios) * sum(rules.models.model_dump().values()) * 2 * rules.challenge_size
    return Work(3000 + rows * 2e-3, 30 + rows / 2000)
