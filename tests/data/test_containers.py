"""PyTorch's and MATLAB's files give the records that an .npz gives, and other files are named for what they are."""

import os
import pickle
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

from spikeleak.data import containers
from spikeleak.data.sources import OwnData, Source
from spikeleak.errors import InputError
from tests.helpers import load, write, zipped

X = np.random.default_rng(0).integers(256, size=(12, 1, 6, 7), dtype=np.uint8)
Y, WHO = np.arange(12) % 3, np.arange(12) // 2
NAMES = np.array(["ant", "bée", "horse"])[Y]
x, y = torch.tensor(X), torch.tensor(Y)


def same_as_npz(path, arrays, **options):
    np.savez("own.npz", **arrays)
    expected, found = load("own", path="own.npz", **options), load("own", path=path, **options)
    assert (found.fingerprint, found.facts.inferred) == (expected.fingerprint, expected.facts.inferred)
    assert found.facts.source.facts == expected.facts.source.facts


def _loads_safely(path):
    try:
        return bool(torch.load(path, weights_only=True))
    except pickle.UnpicklingError:
        return False


@pytest.mark.parametrize(
    ("content", "arrays", "options"),
    [
        ({"x": x, "y": y, "note": "mine"}, {}, {}),
        ({"X": x, "Y": y[:, None]}, {}, {}),
        ((x, y), {}, {"_use_new_zipfile_serialization": False}),
        ({"x": list(x), "y": list(y)}, {}, {}),
        ({"x": X, "y": NAMES}, {"y": NAMES}, {}),
        ({"x": x, "y": NAMES.tolist()}, {"y": NAMES}, {}),
        ({"x": x[2:].mT, "y": y[2:]}, {"x": X[2:].mT, "y": Y[2:]}, {}),
        ({"x": torch.nn.Parameter(x.bfloat16()), "y": y}, {"x": X.astype(np.float32)}, {}),
    ],
)
def test_pytorch_files_however_saved(content, arrays, options):
    torch.save(content, "own.pth", **options)
    if options and not _loads_safely("own.pth"):
        pytest.skip("this torch reads its oldest format only by running the file's code")
    same_as_npz("own.pth", {"x": X, "y": Y} | arrays)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": x, "y": y, "z": Trap()}, "mkdir"),
        (torch.utils.data.TensorDataset(x, y), "TensorDataset"),
        (x, "neither a dict nor the pair"),
        (torch.nn.Linear(2, 2).state_dict(), "has weight, bias"),
        ({"x": [x[0], x[1, :, 1:]], "y": y[:2]}, "differ in shape"),
    ],
)
def test_other_pytorch_files_are_named(content, message):
    torch.save(content, "own.pt")
    with pytest.raises(InputError, match=rf"own\.pt: .*{message}"):
        load("own", path="own.pt")
    assert not Path("sprung").exists()


def test_reading_the_values_runs_no_code_either():
    torch.save({"x": Trap()}, "own.pt")
    with pytest.raises(InputError, match="safe loader refuses"):
        containers.read(Path("own.pt"), "x")
    assert not Path("sprung").exists()


def test_planning_describes_a_pytorch_file_without_torch():
    torch.save({"x": x, "y": y}, "own.pt")
    script = (
        "import sys; from spikeleak.data.sources import *; found = Source(name='a', own={'path': 'own.pt'}).facts;"
        "print(found.records, found.shape, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "12 (1, 6, 7) False\n"


def save_73(path, variables):
    """As MATLAB writes version 7.3: axes reversed, text as UTF-16, and cells as references."""

    def put(group, name, value):
        if scipy.sparse.issparse(value):
            item, kind = group.create_group(name), "double"
            item.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
            item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            return item
        value = np.asarray(value)
        if value.dtype == object:
            cells = [put(file.require_group("#refs#"), f"{name}{n}", cell).ref for n, cell in enumerate(value.flat)]
            value, kind = np.array(cells, h5py.ref_dtype).reshape(value.shape), "cell"
        elif value.dtype.kind == "U":
            rows = [row.ljust(value.itemsize // 4) for row in value.flat]
            value, kind = np.array([list(map(ord, row)) for row in rows], "u2"), "char"
        else:
            kind = {"float64": "double"}.get(value.dtype.name, value.dtype.name)
        item = group.create_dataset(name, data=np.atleast_2d(value).T)
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with Path(path).open("r+b") as header:
        header.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_73])
@pytest.mark.parametrize(
    ("variables", "arrays"),
    [
        ({"x": X, "y": Y}, {}),
        ({"X": X, "Y": Y[:, None] + 1.0}, {"y": Y + 1}),
        ({"x": X, "y": NAMES}, {"y": NAMES}),
        ({"x": X, "y": np.array(NAMES.tolist(), object)[:, None]}, {"y": NAMES}),
        ({"x": X, "y": Y.astype(object)}, {}),
        ({"x": scipy.sparse.csc_array(X[:, 0, 0] % 3.0), "y": Y}, {"x": X[:, 0, 0] % 3.0}),
    ],
)
def test_matlab_files_however_saved(save, variables, arrays):
    save("own.mat", variables | {"who": WHO[:, None]})
    same_as_npz("own.mat", {"x": X, "y": Y, "who": WHO} | arrays, subjects="who")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_73])
def test_records_on_the_last_axis_need_a_layout(save):
    save("own.mat", {"x": X.transpose(2, 3, 1, 0), "y": Y + 1})
    with pytest.raises(InputError, match=r"datasets\.own\.layout: own\.mat.*last axis.*HWCN"):
        load("own", path="own.mat")
    found = load("own", path="own.mat", layout="HWCN")
    assert (found.values == X).all() and (found.labels == Y).all()


def test_files_that_matlab_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests/data"
    if not folder.exists():
        pytest.skip("this SciPy comes without its test files")
    for name in ("testhdf5_7.4_GLNX86.mat", "testdouble_7.4_GLNX86.mat"):
        assert containers.shape(folder / name, "testdouble") == (9,)
        np.testing.assert_allclose(containers.read(folder / name, "testdouble"), np.arange(9) * np.pi / 4)
    assert containers.read(folder / "teststringarray_7.4_GLNX86.mat", "teststringarray").tolist() == [
        "one",
        "two",
        "three",
    ]
    cube = containers.read(folder / "test3dmatrix_7.4_GLNX86.mat", "test3dmatrix")  # doubles, stored as bytes
    assert cube.dtype == float and (cube == np.arange(1, 25).reshape(4, 3, 2).T).all()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": X * 1j}, "complex"),
        ({"x": np.array([np.ones(row + 2) for row in range(12)], object)[:, None]}, r"x\{1\} holds 2 values"),
        ({"y": np.array([1, np.array([1, 2]), *Y[2:]], object)}, r"y\{2\} holds 2 values.*one label"),
        ({"y": {"label": Y}}, "struct"),
    ],
)
def test_other_matlab_variables_are_named(variables, message):
    scipy.io.savemat("own.mat", {"x": X, "y": Y} | variables)
    with pytest.raises(InputError, match=rf"own\.mat: .*{message}"):
        load("own", path="own.mat")


def test_matlabs_objects_are_never_read_as_numbers():
    save_73("new.mat", {"x": X[:6], "y": np.array([0xDD000000, 2, 1, 1, 1, 1], "u4")})  # a handle, not six labels
    with h5py.File("new.mat", "r+") as file:
        file["y"].attrs["MATLAB_class"] = np.bytes_("categorical")
    with pytest.raises(InputError, match=r"new\.mat: holds a MATLAB categorical.*cellstr"):
        load("own", path="new.mat")
    scipy.io.savemat("old.mat", {"x": X[:6]})
    texts = b"".join(struct.pack("<II8s", 1, len(text), text) for text in (b"y", b"MCOS", b"string"))
    handle = struct.pack("<18I", 14, 64, 6, 8, 13, 0, 5, 8, 4, 1, 1, 0, 6, 16, 0xDD000000, 2, 1, 1)
    body = struct.pack("<4I", 6, 8, 17, 0) + texts + handle
    write(".", {"old.mat": Path("old.mat").read_bytes() + struct.pack("<II", 14, len(body)) + body})
    with pytest.raises(InputError, match=r"old\.mat: .*cellstr"):
        load("own", path="old.mat")


SAVERS = {
    ".npz": ("a NumPy .npz file", lambda file: np.savez(file, x=X, y=Y)),
    ".pt": ("a PyTorch file", lambda file: torch.save({"x": x, "y": y}, file)),
    ".mat": ("a MATLAB file", lambda file: scipy.io.savemat(file, {"x": X, "y": Y})),
}


@pytest.mark.parametrize("real", SAVERS)
def test_a_file_with_the_wrong_ending_is_named_for_what_it_is(real):
    what, save = SAVERS[real]
    for ending in {*SAVERS, ".h5", ".csv", ".parquet"} - {real}:
        with Path(f"own{ending}").open("wb") as file:
            save(file)
        with pytest.raises(InputError, match=rf"own\.path: own\{ending} is {what}\. Rename it to end in \{real}"):
            load("own", path=f"own{ending}")


@pytest.mark.parametrize("ending", SAVERS)
def test_a_truncated_file_is_named(ending):
    SAVERS[ending][1](path := Path(f"own{ending}"))
    whole = path.read_bytes()
    for length in (10, 150, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=path.name):
            load("own", path=path.name)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("folder.zip", zipped({"0/1.npy": b""}), "a zip archive. Extract it"),
        ("book.xlsx", zipped({"[Content_Types].xml": b""}), "an office document"),
        ("own.pt", pickle.dumps({"x": [1]}), "a Python pickle"),
        ("own.json", b"{}", "a .json file"),
        ("own.csv", b"", "empty"),
        ("own.npz", b"version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"),
    ],
)
def test_other_types_are_named_with_those_that_are_read(name, content, what):
    write(".", {name: content})
    with pytest.raises(InputError, match=rf"own\.path: {name} is {what}.*\.npz.*\.pt.*\.mat.*\.csv"):
        _ = Source(name="own", own=OwnData(path=name)).facts
