"""One planted leak or its twin, audited through `spikeleak.audit` and through the workflow, with default attacks."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.stats import mannwhitneyu

import spikeleak
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from tests.gallery import planted
from tests.helpers import plan_of, run_stages

REFERENCES = 8


@dataclass
class Case:
    kind: str
    seed: int
    twin: bool = False

    def __post_init__(self):
        self.leak, (self.x, self.y) = planted.KINDS[self.kind], planted.source(self.kind, self.seed)[0]
        self.subjects = np.arange(len(self.y)) // 10 if self.leak.people else None
        units = np.arange(len(self.y)) if self.subjects is None else self.subjects
        order = np.random.default_rng([self.seed, self.twin]).permutation(units.max() + 1)
        self.member = order[units] < self.leak.share * len(order)
        self.known = spikeleak.splits(len(self.y), REFERENCES, self.seed, self.subjects)
        self.target = self._trained(self.member, REFERENCES)

    def _trained(self, member, number):
        torch.manual_seed(100 * self.seed + number)
        net = planted.network(self.x.shape, int(self.y.max()) + 1, self.kind)
        planted.fit(net, self.x[member], self.y[member], self.kind, self.seed, self.twin)
        return net

    @cached_property
    def outputs(self):
        """Of the target, and then of the references."""
        nets = [self.target, *(self._trained(row, number) for number, row in enumerate(self.known))]
        with torch.no_grad():
            return np.stack([self.leak.predict(net, self.x).numpy() for net in nets])

    def best_p(self):
        """Of an attack that knows where the leak is: its statistic less the references' mean, under a rank test."""
        x, y, member = self.x.numpy(), self.y.numpy(), self.member
        values = np.array([self.leak.statistic(each, y) for each in self.outputs])
        scores = values[0] - values[1:].mean(0)
        if self.leak.people:
            scores, member = scores.reshape(-1, 10).mean(1), member[::10]
        if self.leak.where:
            scores, member = scores[self.leak.where(x, y)], member[self.leak.where(x, y)]
        return mannwhitneyu(scores[member], scores[~member], alternative="greater").pvalue

    def through_audit(self):
        given = (self.outputs[0], self.y, self.member, self.outputs[1:], self.known)
        row = spikeleak.audit(*given, self.leak.outputs, self.x, self.subjects).summary.iloc[0]
        return row["verdict"], row["failed_checks"] or "", row["decoding"]

    def config(self):
        """Writes the user's files into the working folder."""
        shutil.copyfile(planted.__file__, "planted.py")
        np.savez("records.npz", x=self.x, y=self.y, **{"person": self.subjects} if self.leak.people else {})
        np.save("members.npy", self.member)
        torch.save(self.target.state_dict(), "model.pt")
        data = {"path": "records.npz", "layout": "NTC" if self.x.dim() == 3 else "NC"}
        study = {
            "dataset": "records",
            "strategy": "snn" if self.leak.outputs == "spikes" else "ann",
            "model": "planted:network",
            "model_options": {"kind": self.kind},
            "trainer": "planted:train",
            "trainer_options": {"kind": self.kind, "draw": self.seed, "twin": self.twin},
            "predict": f"planted:{self.leak.predict.__name__}",
            "protocol": "pool",
            "pool_size": REFERENCES,
            "seed": self.seed,
            "target_weights": "model.pt",
            "target_members": "members.npy",
        }
        if self.leak.people:
            data["subjects"], study["unit"] = "person", "subject"
        return {"datasets": {"records": data}, "studies": {self.kind: study}}

    def through_workflow(self):
        """The jobs run in this process."""
        shutil.rmtree(Path("results"), ignore_errors=True)
        (result,) = collect(Progress(run_stages(plan_of(self.config())))).results
        return result.verdict.word, " ".join(check.name for check in result.verdict.failed), result.summary["decoding"]
