"""The exact test on the top ranks."""

import itertools

import numpy as np
import pytest
from scipy.stats import hypergeom

from spikeleak.stats.top_ranks import tail, top_ranks


@pytest.mark.parametrize(("members", "top", "bottom"), [(5, 3, 2), (2, 4, 0), (8, 1, 4), (5, 0, 3)])
def test_the_tail_is_the_share_of_all_orders(members, top, bottom):
    orders = np.array([np.isin(range(10), each) for each in itertools.combinations(range(10), members)])
    right = orders[:, :top].sum(1) + (~orders[:, ::-1][:, :bottom]).sum(1)
    for count in range(top + bottom + 1):
        assert tail(10, members, top, bottom, count) == pytest.approx((right >= count).mean())


def test_members_above_every_other_record_are_counted():
    rng = np.random.default_rng(0)
    member, scores = np.arange(1000) % 2 == 0, rng.random(1000)
    scores[:38:2], scores[1] = 5, 2
    found = top_ranks(scores[None], member[None])
    assert (found.guessed, found.right) == (19, 19)
    assert found.p == pytest.approx(20 * hypergeom.sf(18, 1000, 500, 19))  # two runs, and three ends at six sizes
    assert top_ranks(np.stack([scores, rng.random(1000)]), np.stack([member, ~member])).p == pytest.approx(2 * found.p)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_luck_is_no_more_common_than_its_p_value(share):
    rng = np.random.default_rng(0)
    found = [top_ranks(rng.normal(size=(1, 300)), rng.permutation(300)[None] < 300 * share).p for _ in range(200)]
    assert np.mean(np.array(found) < 0.1) <= 0.1


def test_tied_records_that_are_sorted_by_membership_show_nothing():
    assert top_ranks(np.zeros((1, 400)), np.arange(400)[None] < 200).p > 0.1


def test_one_persons_records_count_once():
    rng, person = np.random.default_rng(0), np.arange(1200) // 40
    scores = (rng.random(1200) + 5 * (person == 0))[None]
    whole_people, any_records = (person % 2 == 0)[None], ((rng.random(1200) < 0.5) | (np.arange(1200) < 40))[None]
    assert top_ranks(scores, whole_people).p < 1e-6 < 0.1 < top_ranks(scores, whole_people, person).p
    anyones = rng.permutation(person)
    assert top_ranks(scores, any_records, anyones).p < 1e-6
