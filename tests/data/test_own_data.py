from pathlib import Path

import numpy as np
import pytest

from spikeleak.errors import InputError
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.recipe import Recipe
from tests.helpers import CPU, atis, load, picture, random_events, write

RNG = np.random.default_rng(0)
X, Y = RNG.integers(256, size=(12, 3, 6, 7), dtype=np.uint8), np.arange(12) % 3
EVENTS = random_events(RNG, (20, 30))


def from_npz(x=X, y=Y, **options):
    np.savez("own.npz", x=x, y=y)
    return load("own", path="own.npz", **options)


def as_input(store):
    return (
        Inputs(Recipe(), store, np.arange(len(store)), store.table["label"].to_numpy(), CPU)
        .raw(np.arange(len(store)))
        .numpy()
    )


@pytest.mark.parametrize(
    "x", [X, X.transpose(0, 2, 3, 1), X.astype(np.int64), X.astype(float), X / 255, np.asfortranarray(X)]
)
def test_images_however_stored(here, x):
    np.testing.assert_allclose(as_input(from_npz(x)), X / 255, atol=1e-7)


@pytest.mark.parametrize(
    "y",
    [Y * 10 - 10, Y[:, None], Y.astype(float), np.array(["ant", "bee", "cow"])[Y], np.array([b"2", b"10", b"11"])[Y]],
)
def test_labels_however_stored(here, y):
    assert from_npz(y=y).table["label"].tolist() == Y.tolist()


def test_other_shapes(here):
    assert from_npz(X[:, 0]).shape == (1, 6, 7)


def test_vectors_keep_their_values(here):
    assert (as_input(from_npz(X.reshape(12, -1))) == X.reshape(12, -1)).all()


def test_frames_keep_large_counts_and_merge_steps(here):
    x = RNG.integers(1000, size=(12, 4, 2, 5, 6))
    assert (from_npz(x).read(np.arange(12), 2, "count") == x[:, ::2] + x[:, 1::2]).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": np.where(np.arange(12)[:, None, None, None] == 5, np.nan, X)}, r"x\[5\] holds NaN"),
        ({"y": Y[:-1]}, "12 records and y has 11"),
        ({"y": np.eye(3)[Y]}, "one-hot"),
        ({"y": Y / 2}, "fractions, such as 0.5.*continuous"),
        ({"y": np.where(Y == 2, np.nan, Y)}, "NaN or infinity in 4 rows, first in row 2"),
        ({"y": 1 - np.eye(3)[Y]}, "several classes in row 0. Multi-label"),
        ({"y": Y.astype(object)}, "astype"),
        ({"x": X[..., :3]}, "`layout`"),
    ],
)
def test_bad_arrays_are_named(here, given, message):
    with pytest.raises(InputError, match=rf"own\.npz: .*{message}"):
        from_npz(**given)


def test_an_untidy_image_folder(here):
    gray = np.full((8, 8), 100, np.uint8)
    write(
        "my pictures",
        {
            "Train/cat/a.PNG": picture(gray, "PNG"),
            "Train/cat/b.png": picture(np.full((8, 8, 4), 100, np.uint8), "PNG"),
            "Train/cat/deep/c.tif": picture(np.full((20, 5), 100 * 257, np.uint16), "TIFF"),
            "Train/cat/._a.PNG": b"resource fork",
            "Train/.DS_Store": b"",
            "test/dög/d.bmp": picture(gray, "BMP"),
            "test/dög/notes.txt": b"",
        },
    )
    store = load("own", path="my pictures")
    assert store.table[["record", "class", "part"]].to_numpy().tolist()[2:] == [
        ["Train/cat/deep/c.tif", "cat", "train"],
        ["test/dög/d.bmp", "dög", "test"],
    ]
    assert store.values.shape == (4, 3, 8, 8)
    assert (store.values == 100).all()
    write("my pictures", {"test/dög/e.jpg": picture(gray)[:-200]})
    with pytest.raises(InputError, match=r"e\.jpg: is not a readable image"):
        load("own", path="my pictures")


def test_recordings_however_stored(here):
    t, x, y, p = EVENTS
    write("events/a", {"1.BIN": atis(*EVENTS)})
    np.savez("events/a/2.npz", t=t + 10**12, x=x, y=y, p=2 * p - 1)
    np.save("events/a/3.npy", np.rec.fromarrays([x, y, t, p > 0], names="x,y,t,p"))
    np.save("events/a/4.npy", np.stack([t / 1e6, x, y, p], 1))
    store = load("own", path="events", size=(20, 30))
    for framing in ("count", "time"):
        frames = store.read(np.arange(4), 5, framing)
        assert (frames == frames[0]).all()
        assert frames[0].sum() == len(t)


def test_recordings_must_fit_their_declared_sensor(here):
    write("events/a", {"1.bin": atis(*EVENTS)})
    with pytest.raises(InputError, match=r"datasets\.own\.size"):
        load("own", path="events")
    with pytest.raises(InputError, match=r"1\.bin: an event at x=2\d.*30 high and 20 wide"):
        load("own", path="events", size=(30, 20))
    assert not list(Path("results").rglob("*.bin"))


def test_floats_that_overshoot_1_are_not_rescaled(here):
    np.testing.assert_allclose(as_input(from_npz(X / 254.9)), X / 254.9, atol=1e-6)


def test_parts_of_a_split_are_never_read_as_classes(here):
    files = {f"{part}/{name}/1.bin": atis(*EVENTS) for part in ("train", "valid", "test") for name in ("cat", "dog")}
    write("pets", files)
    assert set(load("own", path="pets", size=(20, 30)).table["class"]) == {"cat", "dog"}
    write("more", files | {"annotations/a.txt": b""})
    with pytest.raises(InputError, match="annotations/ is no such part"):
        load("own", path="more", size=(20, 30))


@pytest.mark.parametrize(
    "x", [X, X * 200.0, X.astype(int) * 200, X > 99, X[:, :, 0, 0], X[:, None, :2].astype(int) - 9]
)
def test_scale_none_keeps_the_values_of_arrays(here, x):
    store = from_npz(x, scale="none")
    assert store.as_stored
    assert (store.read(np.arange(12), 1, "count") == x).all()
    if store.kind.still:
        assert (as_input(store) == x).all()


def test_scale_none_keeps_the_values_of_image_files(here):
    write("pictures", {"a/1.png": picture(X[0].transpose(1, 2, 0), "PNG")})
    assert (as_input(load("own", path="pictures", scale="none")) == X[0]).all()
