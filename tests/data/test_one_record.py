"""Under DP, one record may change neither the other prepared records nor the network's shape."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from spikeleak.networks.inputs import Inputs
from spikeleak.networks.recipe import Recipe
from tests.helpers import CPU, heidelberg, load, picture, random_events, random_trains, write

N = 8
LABELS = np.arange(N) % 2
EXTREMES = [-1e30, -3000, -1, 0, 0.5, 1, 2, 255, 256, 1023, 60_000, 1e30]


def _fitting(dtype, value):
    """The array's own type if it holds the value, and else one that does."""
    if np.dtype(dtype).kind == "f":
        return dtype
    return np.result_type(dtype, np.min_scalar_type(value) if isinstance(value, int) else np.float32)


def array(shape, dtype, low, high):
    def save(root, rng, row, value):
        x = rng.uniform(low, high, (N, *shape)).astype(dtype)
        if row is not None:
            x = x.astype(_fitting(dtype, value))
            x[row].flat[0] = value
        np.savez(root / "x.npz", x=x, y=LABELS)
        return root / "x.npz"

    return save


def files(records, changed):
    """`records` gives each file's content, `changed` that of the edited one, and both a suffix."""

    def save(root, rng, row, value):
        contents = [changed(each, value) if i == row else each for i, each in enumerate(records(rng) for _ in range(N))]
        for i, content in enumerate(contents):
            path = root / "records" / str(LABELS[i]) / str(i)
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                np.savez(path, **content)
            else:
                path.with_suffix(".png").write_bytes(picture(content, "PNG"))
        return root / "records"

    return save


def _count(value, most):
    return int(np.clip(value, 0, most))


def _hot_pixel(image, value):
    image = image.astype(np.uint16)
    image[0, 0] = _count(value, 65535)
    return np.tile(image, (2, 1)) if value < 0 else image


def images(dtype, high, sizes=(4,)):
    sides = iter(sizes * 10_000)
    return files(lambda rng: rng.integers(high, size=(next(sides), 4)).astype(dtype), _hot_pixel)


def trains(polarities, most):
    def record(rng):
        return {"t": np.sort(rng.random(20)), "x": np.arange(20) % 5, "p": np.resize(polarities, 20)}

    def changed(columns, value):
        return columns | {"x": np.full(20, _count(value, most)), "p": np.full(20, int(value > 1))}

    return files(record, changed)


def shd(most):
    def save(root, rng, row, value):
        records = random_trains(rng, N, 5)
        if row is not None:
            records[row] = [0, _count(value, 60_000)], [0, _count(value, most)]
        write(root, {"x.h5": heidelberg(records, LABELS)})
        return root / "x.h5"

    return save


events = files(
    lambda rng: dict(zip("txyp", random_events(rng, (4, 4)), strict=True)),
    lambda columns, value: columns | {"t": columns["t"] * float(abs(value)), "p": columns["p"] * 0},
)
steps = files(lambda rng: {"frames": rng.random((2, 2, 4, 4))}, lambda each, value: {"frames": each["frames"] * value})

# How to save it, how it is declared, and what costs it the claim before any edit.
KINDS = {
    "bytes": (array((4, 4), np.uint8, 0, 256), {}, None),
    "bytes as int64": (array((4, 4), np.int64, 0, 256), {}, None),
    "floats": (array((4, 4), np.float32, 0, 1), {}, None),
    "standardised": (array((4, 4), np.float32, -3, 3), {}, None),
    "masks": (array((4, 4), np.uint8, 0, 2), {}, "scale: none"),
    "floats to 255": (array((4, 4), np.float32, 0, 255), {}, "scale: none"),
    "scans": (array((4, 4), np.uint16, 0, 960), {}, "scale: none"),
    "declared scans": (array((4, 4), np.uint16, 0, 960), {"scale": "none"}, None),
    "vectors": (array((5,), np.float64, -3, 3), {}, None),
    "series": (array((2, 3), np.int8, 0, 5), {"layout": "NTC"}, None),
    "frames": (array((2, 2, 5, 5), np.uint8, 0, 5), {}, None),
    "image files": (images(np.uint8, 256), {}, None),
    "two sizes": (images(np.uint8, 256, (4, 8)), {}, "`size`"),
    "declared sizes": (images(np.uint8, 256, (4, 8)), {"size": (4, 4)}, None),
    "10 bits": (images(np.uint16, 1000), {}, "bit depth"),
    "16 bits": (images(np.uint16, 65536), {}, None),
    "declared 10 bits": (images(np.uint16, 1000), {"scale": "none"}, None),
    "events": (events, {"size": (4, 4)}, None),
    "frame files": (steps, {}, None),
    "trains": (trains([1], 300), {}, "`size`"),
    "declared trains": (trains([1], 4), {"size": 5}, None),
    "two polarities": (trains([0, 1], 4), {"size": 5}, None),
    "shd": (shd(300), {}, "`size`"),
    "declared shd": (shd(4), {"size": 5}, None),
}


def fed(kind, row=None, value=None):
    """What was inferred, and each record as an ANN gets it, by its id."""
    save, declared, _ = KINDS[kind]
    store = load(
        "mine", path=str(save(Path(tempfile.mkdtemp(dir=".")), np.random.default_rng(0), row, value)), **declared
    )
    inputs = Inputs(Recipe(strategy="ann", time_steps=2), store, np.arange(N), store.labels, CPU)
    numbers = [int(Path(name).stem) for name in store.ids]
    return store.facts.inferred, dict(zip(numbers, inputs.batch(np.arange(N)).unbind(1), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_one_record_changes_no_other_or_there_is_no_claim(kind):
    (inferred, before), cause = fed(kind), KINDS[kind][2]
    assert cause in inferred[0] if cause else inferred == []

    @settings(max_examples=len(EXTREMES))
    @given(st.sampled_from(EXTREMES))
    def edit(value):
        row = EXTREMES.index(value) % N
        inferred_now, after = fed(kind, row, value)
        unchanged = all(torch.equal(before[i], after[i]) for i in range(N) if i != row)
        assert unchanged or inferred_now

    edit()


def test_a_class_of_one_record_and_a_mixed_folder_are_inferred():
    np.savez("x.npz", x=np.zeros((5, 3)), y=[0, 0, 1, 1, 2])
    assert "`classes`" in load("mine", path="x.npz").facts.inferred[0]
    assert load("mine", path="x.npz", classes=[0, 1, 2]).facts.inferred == []
    folder = events(Path(), np.random.default_rng(0), None, None)
    write(folder, {"0/preview.png": picture(np.zeros((4, 4), np.uint8), "PNG")})
    assert "mix kinds" in load("mine", path=str(folder), size=(4, 4)).facts.inferred[0]
