import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import spikeleak
from spikeleak.attacks.catalogue import OUTPUTS, choose_attack
from spikeleak.attacks.shadow import _two_folds
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.membership import challenge_positions, draw
from spikeleak.auditing.protocol import arrange, run_attack
from spikeleak.auditing.split import Split
from spikeleak.auditing.subjects import with_people

SUBJECTS = np.repeat([f"p{number:02}" for number in range(24)], np.tile([8, 13, 20], 8))
PERSON, LABELS = np.unique(SUBJECTS, return_inverse=True)[1], np.arange(len(SUBJECTS)) % 3
TABLE = pd.DataFrame({"label": LABELS, "class": LABELS, "part": "", "subject": SUBJECTS})


def drawn(table=TABLE, **split):
    return draw(Split(**{"protocol": "pool", "pool_size": 8, "unit": "subject"} | split), table)


def has_person(member):
    return pd.DataFrame(member.T).groupby(SUBJECTS).transform("any").to_numpy().T


def logits_of(member, of_records=1.0, of_people=0.0):
    rng = np.random.default_rng(0)
    boost = 2 + rng.standard_normal(24)[PERSON] + of_records * member + of_people * has_person(member)
    return boost[..., None] * np.eye(3)[LABELS] + 0.5 * rng.standard_normal((*member.shape, 3))


def test_pairs_split_people_and_half_of_each_is_never_trained_on():
    membership = drawn()
    taken, ever = has_person(membership.member), membership.member.any(0)
    assert (taken[::2] == ~taken[1::2]).all() and (membership.held_out == ~taken).all()
    assert (membership.member == taken & ever).all() and (membership.evaluated == ever).all()
    assert np.bincount(PERSON, ever).tolist() == [4, 7, 10] * 8
    assert (drawn(pool_size=4).member == membership.member[:4]).all()
    assert ever[challenge_positions(membership, 0, 50)].all()


@pytest.mark.parametrize(("people", "message"), [(3, "unit: digits has 3 people"), (4, "pool_size: .*at most 6")])
def test_too_few_people_are_named(people, message):
    with pytest.raises(spikeleak.InputError, match=message):
        drawn(TABLE.assign(subject=PERSON % people))


def pool(name, membership, logits, **options):
    evidence = Evidence(membership.labels, 8, 0, lambda _, model: {"outputs": logits[model]})
    ground_truth = with_people(arrange(membership, True, subjects=SUBJECTS))
    return run_attack(choose_attack(name, options), evidence, ground_truth), evidence


def test_a_persons_score_is_the_mean_of_their_records():
    membership = drawn(canaries=20)
    (scored, rounds), evidence = pool("loss", membership, logits_of(membership.member))
    losses, ever = evidence.statistic("loss"), membership.member.any(0)
    for subset, chosen in (("subjects", ever & ~membership.canary), ("subjects_unseen", ~ever)):
        means = pd.DataFrame(losses.T[chosen]).groupby(SUBJECTS[chosen]).mean().to_numpy().T
        inside = pd.DataFrame(~membership.held_out.T[chosen]).groupby(SUBJECTS[chosen]).all().to_numpy().T
        np.testing.assert_allclose(scored[subset].scores, means)
        assert (scored[subset].member == inside).all()
        assert rounds[0].decisions[subset].thresholds_at[0.01] == pytest.approx(means[2:][~inside[2:]].max())
        row = scored[subset].row()
        assert (row["members"], "tpr_at_0.1" in row, "tpr_at_0.01" in row) == (24, True, False)
    assert (scored["all"].member.sum(0) == 4).all() and scored["canaries"].scores.shape == (8, 20)


@pytest.mark.parametrize(("name", "options"), [("lira", {}), ("spike_trace", {}), ("top3", {"epochs": 15})])
def test_unseen_records_show_only_what_was_learned_of_the_person(name, options):
    membership = drawn()
    records, people = (
        pool(name, membership, logits_of(membership.member, *leak), **options)[0][0] for leak in ((2, 0), (0, 2))
    )
    assert records["subjects"].auc().low > 0.7 and people["subjects_unseen"].auc().low > 0.7
    assert records["subjects_unseen"].auc().low < 0.5 < records["subjects_unseen"].auc().high


def test_a_classifier_is_validated_on_other_people():
    member = PERSON % 2 == 0
    for seen, unseen in _two_folds(np.arange(len(PERSON)), member, PERSON):
        assert not set(PERSON[seen]) & set(PERSON[unseen]) and len(set(PERSON[seen][member[seen]])) == 6


def test_the_white_box_attack_keeps_its_records():
    membership, rng = drawn(), np.random.default_rng(1)
    challenge, gradients = challenge_positions(membership, 0, 40), rng.standard_normal((8, 40, 1, 5))
    hinges = 3 * membership.member[:, challenge] + rng.standard_normal((8, 40))

    def read(query, model):
        return {"outputs": np.eye(3)[LABELS]} if query == OUTPUTS else {"hinge": hinges[model]}

    evidence = Evidence(
        LABELS, 8, 0, read, challenge=challenge, gram=np.einsum("anlp,bnlp->abnl", gradients, gradients)
    )
    ground_truth = arrange(membership, True, challenge=challenge, subjects=SUBJECTS)
    part = with_people(ground_truth).parts[0]
    held = part.evidence(evidence)
    assert (part.positions[held.challenge] == challenge).all()
    assert (part.by_record.columns["challenge"] == held.challenge).all()
    assert (held.read(choose_attack("mico").query, 3)["hinge"] == hinges[3]).all()


def audit(member, known, subjects=SUBJECTS, attacks=("loss", "lira")):
    logits = logits_of(np.vstack([known, member]), 1, 1)
    return spikeleak.audit(logits[-1], LABELS, member, logits[:-1], known, subjects=subjects, attacks=attacks), logits[
        -1
    ]


def test_audit_counts_people_where_they_were_split():
    known, member = spikeleak.splits(len(LABELS), 8, subjects=SUBJECTS), PERSON % 2 == 0
    found, by_record = audit(member, known)[0], audit(member, known, None)[0].attacks.set_index("attack")
    table = found.attacks.set_index(["attack", "subset"])
    assert set(found.attacks["subset"]) == {"all", "subjects"} and found.verdict == "leaks"
    assert table.loc["lira", "all"]["auc"] == by_record["auc"]["lira"]
    assert table.loc["loss", "all"]["auc_low"] < by_record["auc_low"]["loss"] - 0.03
    scores = found.scores.query("attack == 'lira'")
    means = scores.query("subset == 'all'").groupby("subject")[["member", "score"]].mean()
    assert scores.query("subset == 'subjects'")["record"].tolist() == means.index.tolist()
    assert table.loc["lira", "subjects"][["members", "auc"]].tolist() == [12, roc_auc_score(*means.to_numpy().T)]


def test_audit_uses_records_that_no_model_trained_on():
    known = drawn().member[[5, 0, 2, 7, 1, 3, 4, 6]]
    taken = PERSON % 2 == 0
    found, logits = audit(taken & known.any(0), known)
    assert found.attacks.query("attack == 'lira' and subset == 'subjects_unseen'")["auc_low"].item() > 0.5
    correct = logits.argmax(1) == LABELS
    accuracies = found.summary[["new_people_accuracy", "known_people_accuracy"]].to_numpy()[0]
    assert accuracies == pytest.approx([correct[~taken].mean(), correct[taken & ~known.any(0)].mean()])


def test_a_split_of_records_is_not_taken_for_one_of_people():
    pairs, member = np.arange(len(LABELS)) // 2, np.random.default_rng(1).random(len(LABELS)) < 0.5
    found = audit(member, spikeleak.splits(len(LABELS), 4), pairs, ["loss"])[0]
    assert found.attacks["subset"].tolist() == ["all"]


def test_members_with_fewer_records_held_are_no_leak():
    """The mean of a few losses is mostly below that of many."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(1200), 16)
    labels, known = np.zeros(len(person), int), spikeleak.splits(len(person), 2, subjects=person)
    member = (person % 2 == 0) & (np.arange(len(person)) % 16 < 3)
    logits = np.stack([np.full((3, len(person)), 3.0), 2 * rng.standard_normal((3, len(person)))], -1)
    found = spikeleak.audit(logits[2], labels, member, logits[:2], known, subjects=person, attacks=["loss"])
    assert found.attacks.set_index("subset")["auc"]["subjects"] == pytest.approx(0.5, abs=0.04)
