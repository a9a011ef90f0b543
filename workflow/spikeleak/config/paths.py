"""Where everything lies under the results folder. Names may be Snakemake wildcards."""

from dataclasses import dataclass
from pathlib import Path

from spikeleak.data.files import FACTS, TABLE, VALUES

_PACKAGE = Path(__file__).parents[1]
WORKFLOW = _PACKAGE / "bundled" if (_PACKAGE / "bundled").exists() else _PACKAGE.parents[1]  # rules and presets


@dataclass(frozen=True)
class Layout:
    root: Path

    def fetched(self, data: str) -> Path:
        return self.root / "flags" / f"fetched-{data}"

    def known_data(self, data: str) -> Path:
        return self.root / "sources" / f"{data}.json"

    @property
    def spellings(self) -> Path:
        return self.root / "sources" / "spellings"

    def prepared(self, data: str) -> list[Path]:
        return [self.data_facts(data), self.records(data), self.values(data)]

    def data(self, data: str) -> Path:
        return self.root / "data" / data

    def records(self, data: str) -> Path:
        return self.data(data) / TABLE

    def values(self, data: str) -> Path:
        return self.data(data) / VALUES

    def data_facts(self, data: str) -> Path:
        return self.data(data) / FACTS

    def model(self, model: str) -> Path:
        return self.root / "models" / model

    def private(self, model: str) -> Path:
        """Only a DP model has this folder."""
        return self.root / "private" / model

    def _by_products(self, model: str) -> Path:
        return self.private(model) if self.private(model).is_dir() else self.model(model)

    def weights(self, model: str) -> Path:
        return self.model(model) / "weights.safetensors"

    def model_facts(self, model: str) -> Path:
        return self.model(model) / "artifact.json"

    def history(self, model: str) -> Path:
        return self._by_products(model) / "history.csv"

    def membership(self, model: str) -> Path:
        return self._by_products(model) / "membership.safetensors"

    def checkpoint(self, model: str) -> Path:
        return self._by_products(model) / "checkpoint.safetensors"

    def epoch_features(self, model: str, epoch: int) -> Path:
        return self._by_products(model) / "epochs" / f"{epoch}.safetensors"

    def features(self, features: str, slot: str) -> Path:
        return self.root / "features" / features / f"{slot}.safetensors"

    def alignment(self, cell: str) -> Path:
        return self.root / "cells" / cell / "gradient_products.safetensors"

    def scores(self, cell: str) -> Path:
        return self.root / "cells" / cell / "scores.parquet"

    def cell_records(self, cell: str) -> Path:
        return self.root / "cells" / cell / "records.parquet"

    def cell_facts(self, cell: str) -> Path:
        return self.root / "cells" / cell / "artifact.json"

    def epochs(self, cell: str) -> Path:
        return self.root / "cells" / cell / "epochs.json"

    def table(self, name: str) -> Path:
        return self.root / "tables" / name

    def log(self, rule: str, name: str) -> Path:
        return self.root / "logs" / rule / f"{name}.log"

    def benchmark(self, rule: str, name: str) -> Path:
        return self.root / "benchmarks" / rule / f"{name}.tsv"

    def is_in_report(self, path: Path) -> bool:
        return path == self.report or any(map(path.is_relative_to, (self.root / "tables", self.figures)))

    @property
    def begun(self) -> Path:
        return self.root / "flags" / "begun"

    @property
    def lock(self) -> Path:
        """An output of every run, so that Snakemake lets only one at a time work in this folder."""
        return self.root / "flags" / "lock"

    @property
    def gathered(self) -> Path:
        return self.root / "flags" / "gathered.json"

    @property
    def checked(self) -> Path:
        return self.root / "flags" / "checked"

    @property
    def figures(self) -> Path:
        return self.root / "figures"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def release(self) -> Path:
        return self.root / "release"

    @property
    def released(self) -> Path:
        return self.root / "flags" / "released.json"

    @property
    def challenge(self) -> Path:
        return self.root / "challenge"

    @property
    def challenge_facts(self) -> Path:
        return self.challenge / "artifact.json"

    @property
    def challenge_verified(self) -> Path:
        return self.root / "flags" / "challenge-verified"

    @property
    def submission(self) -> list[Path]:
        return [
            self.challenge_facts,
            *(self.challenge / name for name in ("submission.zip", "scores.csv", "importance.csv")),
        ]
