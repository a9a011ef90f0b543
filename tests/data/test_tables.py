"""A table gives the records that an .npz gives, however it was saved, or is refused with the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikeleak.errors import InputError
from tests.helpers import load

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=(40, 2)) * [1e-6, 1e3], RNG.integers(2, size=40)]
Y, WHO = np.arange(40) % 3, np.arange(40) // 4
TABLE = pd.DataFrame({"a": X[:, 0], "label": Y, "body_mass_index": X[:, 1], "valid_days": X[:, 2] > 0})
CLEAN = TABLE.to_csv(index=False)


def from_npz(x=X, y=Y, **options):
    np.savez("own.npz", x=x, y=y, who=WHO)
    return load("npz", path="own.npz", **options)


def from_csv(table, encoding="utf-8", **options):
    text = table if isinstance(table, str) else table.to_csv(index=False)
    Path("own.csv").write_bytes(text.encode(encoding))
    return load("own", path="own.csv", **options)


def changed(column, value):
    table = TABLE.astype(object)
    table.loc[5, column] = value
    return table


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (TABLE.to_csv(index=False, sep="\t", lineterminator="\r\n"), "utf-16"),
        (TABLE.to_csv(index=False, sep=";", decimal=","), "utf-8"),
        (TABLE.to_csv(index=False, decimal=",", lineterminator="\r"), "utf-8"),
        ('Ward "7, by label\n\n' + CLEAN.replace("\n", "\n\n,,,\n  \n", 3), "utf-8"),
        (CLEAN.upper().replace(",", " , ").replace("\n", ",\n"), "utf-8"),
        ("# " + TABLE.astype(float).to_csv(index=False, float_format="%.18e"), "utf-8"),
    ],
    ids=["bom", "utf-16", "semicolons", "quoted commas", "title and gaps", "capitals", "savetxt"],
)
def test_tables_however_saved(text, encoding):
    found = from_csv(text, encoding)
    assert (found.fingerprint, found.facts.warnings, found.facts.inferred) == (from_npz().fingerprint, [], [])
    assert (found.facts.source.facts.records, found.facts.source.facts.shape) == (40, (3,))


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_ids_splits_and_subjects_are_no_features(save):
    extra = {
        "PassengerId": Y[::-1],
        "split": Y % 2,
        "is_train": True,
        "cv_fold": Y,
        "label_name": "a",
        "Who": WHO * 1.0,
    }
    path = f"own.{save[3:]}"
    getattr(TABLE.assign(**extra).set_axis(RNG.permutation(400)[:40]), save)(path)
    found = load("own", path=path, subjects="who")
    assert found.fingerprint == from_npz(subjects="who").fingerprint
    (warning,) = found.facts.warnings
    assert "PassengerId, split, is_train, cv_fold, label_name" in warning and "row number from 0" in warning


def test_a_named_index_in_parquet_is_no_feature():
    names = np.array(["ant", "bee", "cow"])[Y]
    TABLE.assign(label=pd.Categorical(names), when=X[:, 0]).set_index("when").to_parquet("own.parquet")
    assert load("own", path="own.parquet").fingerprint == from_npz(y=names).fingerprint


def test_an_undeclared_subject_is_no_feature():
    found = from_csv(TABLE.assign(Patient_No=WHO))
    assert found.fingerprint == from_npz().fingerprint
    assert "add `subjects: Patient_No`" in found.facts.warnings[-1]


def test_an_id_under_another_name_is_noticed():
    with pytest.raises(InputError, match=r"`Lfd` numbers the rows, from 1 to 40"):
        from_csv(TABLE.assign(Lfd=RNG.permutation(40) + 1))
    assert "`mrn` is used as a feature" in from_csv(TABLE.assign(mrn=np.arange(40) ** 2)).facts.warnings[0]


def test_a_wide_table_of_time_series():
    x = RNG.integers(5, size=(40, 1200))
    table = pd.DataFrame(x).add_prefix("sample_").assign(label=Y)
    assert from_csv(table, layout="NT").values.tolist() == x[..., None].tolist()


@pytest.mark.parametrize("value", ["1e30", "0", "TRUE", "-7"])
def test_one_record_leaves_the_others_alone(value):
    found = from_csv(changed("a", value))
    assert (np.delete(found.values, 5, 0) == np.delete(X, 5, 0).astype(np.float32)).all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("0,1,0\n1,1,1\n", "no header names a `label` column"),
        ("a,label\n", "no row with a label"),
        ("id,label\n1,1\n", "none of its columns is a feature"),
        (TABLE.assign(sex="f"), "line 2, column `sex`: holds 'f'.*code it as numbers"),
        (changed("a", None), "line 7, column `a`: is empty"),
        (changed("a", "inf"), "line 7, column `a`: holds 'inf'"),
        (changed("a", "1,250"), "line 7, column `a`: '1,250' has a comma.*has a point"),
        ("a;label\n1,250;0\n12;1\n", "'1,250' could have a decimal mark or one between thousands"),
        ("a;label\n1.250;0\n12;1\n", "'1.250' could have"),
        ("title\na,label\n1,0\n1,5,1\n", "does not fit the header.*line 4"),
        ("a,label\nrow1,1,0\nrow2,1,1\n", "does not fit the header"),
        ("a,label,b\n1,0,1\n1,1\n", "line 3, column `b`: is empty"),
        (changed("label", None), "line 7, column `label`: is empty or NaN"),
        (changed("label", "NaN"), "'NaN' stands for a missing value"),
        (changed("label", 0.5), "'0.5' is a fraction.*continuous"),
        (TABLE.assign(label=np.arange(40) * 7), "40 different labels.*continuous"),
        (changed("label", "1,2,0"), "Multi-label"),
        (changed("label", "[1, 2]"), "Multi-label"),
        (TABLE.assign(label2=Y), r"\(label, label2\). Multi-label"),
        (TABLE.assign(label=["cat", "dog", "Cat", "dog"] * 10), "'Cat' and 'cat' would be two classes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(table, message):
    with pytest.raises(InputError, match=rf"own\.csv.*{message}"):
        from_csv(table)


def test_subjects_must_be_there():
    with pytest.raises(InputError, match=r"datasets\.own\.subjects: in own\.csv, unknown column 'who'"):
        from_csv(TABLE, subjects="who")
    with pytest.raises(InputError, match=r"datasets\.own\.subjects: own\.csv, line 2, column `who`: is empty"):
        from_csv(TABLE.assign(who=[None, *WHO[1:]]), subjects="who")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": np.where(Y == 2, np.nan, 1)}, "row 2, column `a`: holds 'nan'"),
        ({"a": pd.Timestamp("2020-01-01")}, "column `a`: holds '2020"),
        ({"a": list(X)}, r"column `a`: holds '\["),
        ({"label": np.where(Y == 2, np.nan, Y)}, "row 2, column `label`: is empty or NaN"),
        ({"label": [[0, 1], [2]] * 20}, "Multi-label"),
    ],
)
def test_bad_parquet_columns_are_named(columns, message):
    TABLE.assign(**columns).to_parquet("own.parquet")
    with pytest.raises(InputError, match=rf"own\.parquet.*{message}"):
        load("own", path="own.parquet")


def test_doubtful_labels_can_be_declared_and_only_warn_in_arrays():
    names = np.array(["None", "mild", "0.5"])[Y]
    assert (from_csv(TABLE.assign(label=names), classes=["None", "mild", "0.5"]).labels == Y).all()
    assert "'0.5' is a fraction" in from_npz(y=names).facts.warnings[0]
