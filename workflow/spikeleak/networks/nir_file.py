"""Reading a NIR file, without torch, into a blueprint and the weights that it holds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from spikeleak.errors import InputError

Edge = tuple[str, str]
Node = dict[str, Any]  # NIR's `type` and fields, as plain values. A weight or a bias is given by its shape.

_CONVOLUTION = ("weight", "bias", "stride", "padding", "dilation", "groups")
_POOLING = ("kernel_size", "stride", "padding")
_CURRENT_BASED = ("tau_syn", "tau_mem", "r", "v_leak", "w_in")
_FIRING = ("v_threshold", "v_reset")
NEURON_FIELDS = {
    "I": ("r",),
    "IF": ("r", *_FIRING),
    "LI": ("tau", "r", "v_leak"),
    "LIF": ("tau", "r", "v_leak", *_FIRING),
    "CubaLI": _CURRENT_BASED,
    "CubaLIF": (*_CURRENT_BASED, *_FIRING),
}
_FIELDS = {
    **dict.fromkeys(("Input", "Output"), ("shape",)),
    **dict.fromkeys(("Conv1d", "Conv2d"), _CONVOLUTION),
    **dict.fromkeys(("SumPool2d", "AvgPool2d"), _POOLING),
    "Affine": ("weight", "bias"),
    "Linear": ("weight",),
    "Scale": ("scale",),
    "Flatten": ("start_dim", "end_dim"),
    **NEURON_FIELDS,
}
_OPTIONAL = {"v_reset": 0.0, "w_in": 1.0}  # older versions of NIR write neither
_DESCRIPTIVE = ("type", "metadata", "input_shape", "input_type", "output_type")
TIME_CONSTANTS = ("tau", "tau_mem", "tau_syn")


@dataclass(frozen=True)
class Blueprint:
    """A graph without its weights."""

    nodes: dict[str, Node]  # in the order of running, from the input to the output
    sources: dict[str, list[str]]  # a source that runs later is feedback, and arrives a step late
    dt: float | None

    def with_step(self, dt: float | None) -> "Blueprint":
        """With this step, or else the file's."""
        dt = dt or self.dt
        for name, node in self.nodes.items():
            for field in (field for field in TIME_CONSTANTS if field in node):
                shortest = float(np.min(node[field]))
                said = f"node {name!r} ({node['type']}) leaks, with a {field} of {shortest:g}"
                if dt is None:
                    raise InputError(
                        f"{said}, and the file does not say how long a step is. Give `model_options: {{dt: ...}}` in "
                        "the graph's unit of time. snnTorch exports for a dt of 1e-4."
                    )
                if dt > shortest * (1 + 1e-5):
                    raise InputError(
                        f"{said}, which is shorter than the step of {dt:g}. Give `model_options.dt` in the graph's "
                        "unit of time."
                    )
        return Blueprint(self.nodes, self.sources, dt or 1.0)

    def difference(self, model: "Blueprint") -> str | None:
        for name in self.nodes | model.nodes:
            there, here = (each.nodes.get(name, {}) | {"sources": each.sources.get(name)} for each in (self, model))
            for field in (field for field in there | here if there.get(field) != here.get(field)):
                found, wanted = (f"{side.get(field, 'absent')!s:.40}" for side in (there, here))
                return f"the {field} of node {name!r} is {found} there and {wanted} in the model"
        return None if self.dt == model.dt else f"dt is {self.dt} there and {model.dt} in the model"


def _content(path: Path) -> Node:
    """Not `nir.read`: each version of that refuses some valid files of the others, and names no node."""
    import h5py
    from nir.serialization import hdf2dict

    if not path.is_file():
        raise InputError("is missing.")
    if not h5py.is_hdf5(path):
        raise InputError("is not an HDF5 file, as a NIR graph is. Write it with nir.write(file, graph).")
    try:
        with h5py.File(path) as file:
            content = hdf2dict(file["node"]) if isinstance(file.get("node"), h5py.Group) else {}
    except (OSError, KeyError, RuntimeError):
        raise InputError("is truncated or damaged. Replace it.") from None
    if content.get("type") != "NIRGraph":
        held = f"a single {content['type']} node" if "type" in content else "other HDF5 data"
        raise InputError(f"holds {held}, not a NIR graph.")
    return content


def _only(graph: Node, kind: str, prefix: str) -> str:
    found = [prefix + name for name, node in graph.get("nodes", {}).items() if node.get("type") == kind]
    if len(found) != 1:
        raise InputError(f"the graph {prefix.rstrip('.')}".strip() + f" needs one {kind} node, and has {found}.")
    return found[0]


def _flattened(graph: Node, prefix: str = "") -> tuple[dict[str, Node], list[Edge]]:
    """With the nodes of nested graphs under dotted names."""
    inner = {name: node for name, node in graph["nodes"].items() if node.get("type") == "NIRGraph"}
    nodes = {prefix + name: node for name, node in graph["nodes"].items() if name not in inner}

    def end(name: str, kind: str) -> str:
        return _only(inner[name], kind, f"{prefix}{name}.") if name in inner else prefix + name

    edges = [(end(a.decode(), "Output"), end(b.decode(), "Input")) for a, b in graph["edges"]]
    for name, node in inner.items():
        more_nodes, more_edges = _flattened(node, f"{prefix}{name}.")
        nodes, edges = nodes | more_nodes, edges + more_edges
    return nodes, edges


def _in_order(names: list[str], edges: list[Edge], first: str, last: str) -> list[str]:
    """An edge that closes a cycle, on the way from the input, is left out of the order."""
    if strays := sorted({name for edge in edges for name in edge} - set(names)):
        raise InputError(f"an edge names the node {strays[0]!r}, which the graph lacks.")
    earlier: dict[str, list[str]] = {first: []}

    def visit(name: str, way: tuple[str, ...]) -> None:
        for following in (b for a, b in edges if a == name and b not in way):
            is_new = following not in earlier
            earlier.setdefault(following, []).append(name)
            if is_new:
                visit(following, (*way, following))

    visit(first, (first,))
    heard = {last}
    while more := {a for a, b in edges if b in heard} - heard:
        heard |= more
    if strays := [name for name in names if name not in earlier or name not in heard]:
        raise InputError(f"node {strays[0]!r} is on no path from the input to the output. Connect or remove it.")
    return [*(name for name in TopologicalSorter(earlier).static_order() if name != last), last]


def _fields(name: str, node: Node) -> Iterator[tuple[str, Any]]:
    kind = node.get("type")
    if kind not in _FIELDS:
        raise InputError(f"node {name!r} is a {kind}, which spikeleak cannot run. It runs: {', '.join(_FIELDS)}.")
    if strays := sorted(set(node) - {*_FIELDS[kind], *_DESCRIPTIVE}):
        raise InputError(f"node {name!r} ({kind}) has a {strays[0]}, which spikeleak cannot run.")
    for field in _FIELDS[kind]:
        value = node.get(field, _OPTIONAL.get(field))
        if value is None:
            raise InputError(f"node {name!r} ({kind}) lacks its {field}.")
        if not isinstance(value, str):
            value = np.asarray(value)
            may_be_endless = field in ("r", "w_in", *TIME_CONSTANTS)  # snnTorch's neurons without a leak
            if (np.isnan(value) if may_be_endless else ~np.isfinite(value)).any():
                raise InputError(f"node {name!r} ({kind}) has NaN or infinite values in its {field}.")
        yield field, value


def _described(name: str, node: Node) -> tuple[Node, dict[str, np.ndarray]]:
    """A node's place in the blueprint, and its weights."""
    described, weights = {"type": node.get("type")}, {}
    for field, value in _fields(name, node):
        if isinstance(value, str):
            described[field] = value
        elif field in ("weight", "bias") or (field == "scale" and np.ptp(value)):
            if field != "bias" or value.any():  # layers without a bias are exported with zeros
                key = "bias" if field == "bias" else "weight"
                described[key], weights[key] = list(value.shape), value.astype(np.float32)
        elif (described["type"] in NEURON_FIELDS or field == "scale") and value.min() == value.max():
            described[field] = float(value.min())
        else:
            described[field] = value.tolist()
    return described, weights


def _step(metadata: Mapping[str, Any]) -> float | None:
    if "dt" not in metadata:
        return None
    try:
        if 0 < (dt := float(np.asarray(metadata["dt"]).item())) < math.inf:
            return dt
    except (TypeError, ValueError):
        pass
    raise InputError(f"its metadata's dt is {metadata['dt']}, not a positive number.")


def read_graph(path: Path) -> tuple[Blueprint, dict[str, dict[str, np.ndarray]]]:
    """The blueprint, and each node's `weight` and `bias`. Messages continue a sentence that names the file."""
    graph = _content(path)
    first, last = (_only(graph, kind, "") for kind in ("Input", "Output"))
    nodes, edges = _flattened(graph)
    found = {name: _described(name, node) for name, node in nodes.items()}
    edges = sorted(set(edges))
    order = _in_order(sorted(nodes), edges, first, last)
    sources = {name: [a for a, b in edges if b == name] for name in order}
    blueprint = Blueprint({name: found[name][0] for name in order}, sources, _step(graph.get("metadata", {})))
    return blueprint, {name: found[name][1] for name in order}


def write_with_weights(source: Path, weights: Mapping[str, Mapping[str, np.ndarray]], dt: float, path: Path) -> None:
    """The graph of `source`, with these weights in place of its own, and none of its metadata."""
    import nir

    def renewed(node: Node, name: str) -> Node:
        new = {"scale" if node["type"] == "Scale" else key: each for key, each in weights.get(name, {}).items()}
        if "nodes" in node:
            new["nodes"] = {key: renewed(each, f"{name}.{key}".lstrip(".")) for key, each in node["nodes"].items()}  # type: ignore[assignment]
        return node | new | {"metadata": {}}

    content = renewed(_content(source), "") | {"metadata": {"dt": dt}}
    nir.write(path, SimpleNamespace(to_dict=lambda: content))
