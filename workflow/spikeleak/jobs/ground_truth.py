"""Who is attacked in a cell, and the truth that grades it."""

from pathlib import Path

import numpy as np

from spikeleak.auditing.membership import Membership
from spikeleak.auditing.protocol import GroundTruth, arrange
from spikeleak.auditing.subjects import with_people
from spikeleak.config.settings import Settings
from spikeleak.data.member_lists import listed_members
from spikeleak.data.records import Records
from spikeleak.errors import located


def ground_truth_of(
    s: Settings, records: Records, membership: Membership, challenge: np.ndarray | None = None
) -> GroundTruth:
    own = None
    if s.target_members:
        own = listed_members(Path(s.target_members).expanduser(), records.table, membership.rows)
    subjects = None if records.subjects is None else records.subjects[membership.rows]
    ground_truth = arrange(membership, s.membership.pooled, own, challenge, subjects)
    if not s.membership.by_person:
        return ground_truth
    with located(f"target_members: by {s.target_members}, " if s.target_members else "unit: "):
        return with_people(ground_truth)
