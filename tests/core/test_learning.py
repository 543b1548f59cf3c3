"""The records behind weights and corrections, on values worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prequent.core.arrays import in_runs
from prequent.core.consensus import Consensus
from prequent.core.corrections import KINDS, Corrections, Pool, Proposals
from prequent.core.dependence import Rounds
from prequent.core.ledger import Fading, Ledger, Lesson
from prequent.core.merit import steadiness
from prequent.core.odds import Odds
from prequent.core.outline import JUDGED, loss
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.skill import Record, Skill, _change
from prequent.core.stretch import Reaches
from prequent.core.team import team

ZERO, PAIR = np.zeros(1, np.int64), np.arange(2)
POOL = Pool(stats.norm.ppf(STANDARD_LEVELS, 10, 2)[None], np.array([[-np.inf, np.inf]]))


def lesson(*entries):
    """Pairs of outcomes and signs, for the tasks of one round."""
    entries = [np.broadcast_arrays(np.array(y, float), sign) for y, sign in entries]
    zeros = np.zeros(len(entries[0][0]), np.int64)
    return Lesson(zeros * 1.0, zeros + 1, zeros, zeros, entries, len(zeros))


def skill(*entries, gap=1):
    """Four tasks, on which two members lose the outcome and 0.5, as does the pool."""
    told, (task, model) = lesson(*entries), np.indices((4, 2)).reshape(2, -1)
    losses = np.full((len(entries), 8, 2), 0.5)
    losses[:, ::2, 0] = [y for y, _ in entries]
    return Skill.taught(told, task, model, losses, 3 + gap * model[:, None], np.ones(4))


def test_a_record_is_shrunk_and_counts_a_revised_outcome_once():
    direct = skill(([0.6] * 4, 1))
    revised = skill(([9] * 4, [1, 1, 1, 0])) + skill(([0.6] * 4, 1), ([9] * 4, [-1, -1, -1, 0]))
    worth = 4 / (1 + 3 / 10)
    for each in (direct, revised):
        record = each.settled().record(PAIR, beat=1, memory=60)
        assert_allclose(record.evidence, worth)
        assert_allclose(record.excess, (worth * np.array([0.2, 0]) + 20 * 0.1) / (worth + 20))


def test_distance_is_the_fading_mean_of_squared_gaps_over_the_pools_loss():
    both = (skill(([1] * 4, 1), gap=1).settled() + skill(([1] * 4, 1), gap=3)).settled()
    kept = 0.5 ** (4 / 1.3 / 160)
    expected = (kept * 1 + 9) / (kept + 1) / 0.5
    assert_allclose(both.record(PAIR, 1, 60).distance, [[0, expected], [expected, 0]])


def test_weights_follow_the_stated_formula_where_no_members_are_alike():
    excess, priors = np.array([0.1, -0.2]), np.array([3.0, 1])
    record = Record(excess, np.zeros(2), 100 * (1 - np.eye(2)))
    sharp, mild = (priors * np.exp(-rate * excess) for rate in (20, 4))
    found = np.exp(team(record, priors, sharpness=20, alike=0.1).log_weight)
    assert_allclose(found, 0.75 * sharp / sharp.sum() + 0.25 * mild / mild.sum())


def test_the_consensus_counts_a_revised_outcome_once():
    standing = np.array([[1.0, 2]])
    first, revision = lesson(([99], 1)), lesson(([7], 1), ([99], -1))
    both = Consensus.taught(first, standing) + Consensus.taught(revision, standing)
    assert_allclose(both.misses.sums, [[1, np.log(3)]])


def test_a_correction_shifts_in_scales_and_stretches_about_the_median():
    correction = np.array([[0.5, *[np.log(3)] * 6]])
    found = POOL.corrected(POOL.quantiles, STANDARD_LEVELS, correction)
    assert_allclose(found[0], stats.norm.ppf(STANDARD_LEVELS, 11, 6), atol=0.002)


def test_a_bias_is_tried_at_none_half_and_all_and_a_recent_one_is_shrunk():
    offered, scale = np.zeros((1, len(KINDS), 7)), POOL.scale.item()
    offered[0, KINDS.index("recent_bias"), 0] = 1
    made = Proposals(np.zeros(1), offered, np.zeros((1, len(KINDS))))
    taught = Corrections().taught(lesson(([10 + scale], 1)), POOL, made).settled()
    tried = taught.merit.ledger.sums[0, 0, 1:].reshape(3, -1)[:, KINDS.index("recent_bias")]
    shifted = POOL.at(JUDGED) + scale * np.array([[0], [0.5], [1]])
    assert_allclose(tried * np.sqrt(scale), loss(shifted, np.array(10 + scale)))
    biases = taught.propose(ZERO, ZERO, siblings=np.array([2.0]), beat=1).offered[0, :3, 0]
    assert_allclose(biases, [1, 0, 1 / (1 + 4 * 2)])


def test_a_gain_is_earned_between_two_and_three_standard_errors():
    assert_allclose(steadiness(np.array([4, 5, 6.0]), np.full(3, 4.0)), [0, 0.5, 1])


@pytest.mark.parametrize(
    "truth", [stats.norm(0, 2), stats.norm(0, 0.5), stats.cauchy()], ids=range(3)
)
def test_a_stretch_gives_each_interval_its_coverage_within_a_limit_on_the_tails(truth):
    anchors, count = np.array([0.025, 0.1, 0.25, 0.75, 0.9, 0.975]), 2000
    sides, outcomes = stats.norm.ppf(anchors), truth.ppf((np.arange(count) + 0.5) / count)
    told = lesson((outcomes, 1))
    reaches = Reaches().taught(told, np.tile(sides, (count, 1)), [(outcomes[:, None], told.change)])
    assert reaches.counts.half_life == pytest.approx(300 / 10, rel=0.01)
    both, skew = reaches.stretches(np.ones(1), Ledger(np.zeros(9999), np.ones((9999, 3))), 1)
    needed = np.log(truth.ppf(anchors) / sides)
    assert_allclose(both, np.minimum(needed, needed[2] + 0.5), atol=0.01)
    assert_allclose(skew, 0, atol=0.01)


def test_rounds_that_cancel_are_no_steadier_than_independent_ones():
    sums = np.array([[1.0], [-1]] * 4)
    variance = Rounds(ZERO, np.full(8, 2)).variance(sums, np.ones((8, 1)), tapered=True)
    assert variance.item() == pytest.approx(8 * 8 / (8 - 2))


def test_hits_that_were_rarer_than_stated_are_worth_no_more_than_the_others():
    hits = np.array([[20.0, 1, 99, 10, 90], [80, 1, 99, 10, 90]] * 20)
    nominal = np.array([0.5, 0.05, 0.95, 0.05, 0.95])
    _, (worth,) = Rounds(ZERO, np.ones(40, int)).shares(hits, np.full((40, 1), 100.0), nominal)
    assert_allclose(worth[[1, 3]], worth[[2, 4]])
    assert worth[1] < worth[3] / 10


def test_a_run_ends_before_the_item_that_fills_it():
    runs = in_runs(np.arange(5), np.full(5, 4.0), 10)
    assert [run.tolist() for run in runs] == [[0, 1], [2, 3], [4]]


def test_weights_among_like_members_solve_the_stated_equation():
    distance = np.array([[0, 0.03, 1], [0.03, 0, 1], [1, 1, 0]])
    excess, evidence = np.array([0, 0.01, 0.02]), np.full(3, 180.0)
    found = team(Record(excess, evidence, distance), np.ones(3), sharpness=60, alike=0.1)
    start = 1 / np.exp(-distance / 0.02).sum(axis=1)
    mild = start * np.exp(-12 * excess)
    sharp = (np.exp(found.log_weight) - 0.25 * mild / mild.sum()) / 0.75
    overlap = np.exp(-distance / 0.1) @ sharp * 180 / (180 + 20)
    expected = start * np.exp(-60 * (excess + 0.1 * overlap))
    assert_allclose(sharp, expected / expected.sum(), rtol=1e-4)


@pytest.mark.parametrize(("surprise", "share"), [(0.5, 0), (0.75, 0.2), (2, 4 / 5**0.5 - 1)])
def test_a_change_of_form_counts_from_one_standard_error_which_has_a_floor(surprise, share):
    # The change is half the surprise, and its standard error half of hypot(change, 0.5).
    one = np.ones(1)
    found = _change(np.array([[surprise]]), one[:, None], kept=0 * one, recent=one, one=1)
    assert found.item() == pytest.approx(share * surprise / 2)


def test_sums_fade_by_the_beats_between_them():
    old, new = Fading(2, 10, np.array([[8.0]])), Fading(2, 14, np.array([[1.0], [5]]))
    for both in (old + new, new + old):
        assert (both.newest, both.sums.tolist()) == (14, [[8 / 4 + 1], [5]])


def test_a_series_own_bias_and_spread_are_shrunk_towards_those_of_all():
    scale, pool = POOL.scale.item(), Pool(POOL.quantiles[[0, 0]], POOL.bounds[[0, 0]])
    made = Proposals(np.zeros(2), np.zeros((2, len(KINDS), 7)), np.zeros((2, len(KINDS))))
    told = replace(lesson((10 + scale * np.array([1.5, -0.5]), 1)), series=PAIR)
    taught = Corrections().taught(told, pool, made)
    assert taught.arrived == 2
    offered = taught.settled().propose(PAIR, 0 * PAIR, np.ones(2), beat=1).offered
    assert_allclose(offered[:, KINDS.index("local_bias"), 0], np.array([1, -1]) / (1 + 8))
    assert_allclose(np.exp(offered[:, KINDS.index("local_spread"), 1]), [17.5 / 17, 16.5 / 17])


def test_base_rates_count_a_revised_outcome_once(make):
    def taught(*entries):
        pool = make("categories", [[0.2, 0.5, 0.3]], "abc")
        return Odds.taught(lesson(*entries), pool, np.zeros((1, 3)), np.zeros((1, 3)))

    both = taught(([0], 1)) + taught(([2], 1), ([0], -1))
    assert_allclose(both.rates.sums, [[0, 0.2, 0.2], [0, 0.5, 0], [1, 0.3, 0.3]])


def test_a_share_from_few_rounds_is_worth_less_by_students_t():
    hits, sizes = np.full((4, 1), 50.0), np.full((4, 1), 100.0)
    _, worth = Rounds(ZERO, np.ones(4, int)).shares(hits, sizes, np.array([0.5]))
    assert worth.item() == pytest.approx(400 / (1 + 1.8 / (1.5 * 3)) ** 2)


def test_revisions_are_measured_per_new_outcome_of_their_own_round():
    first = Corrections(arrived=4, moved=2.0).settled()
    second = (first + Corrections(arrived=2, moved=-0.5)).settled()
    kept = 0.5 ** (1 / 32)
    assert_allclose(second.revisions, [kept / 2 - 1 / 4, kept**2 / 4 + 1 / 16, kept + 1])
