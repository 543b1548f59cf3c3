"""Which versions count, when they are heard of, and what is scored."""

from dataclasses import replace
from math import inf, log1p, nan

import numpy as np
import polars as pl
import pytest

from by_hand import inputs
from prequent import UsageError
from prequent.engine import arrivals, deadlines, knowledge
from prequent.engine.feed import _PIECE_NUMBERS, Feed, _cut
from prequent.engine.inputs import ModelRule
from prequent.engine.records import RETRACTED
from prequent.engine.replay import Replay
from prequent.engine.scoring import Scoring
from prequent.engine.settings import Settings
from prequent.engine.summaries import summarised
from prequent.engine.timeline import Timeline


def standing(versions, deadline):
    """The version of one forecast that counts, if any. They come in order of delivery."""
    timely, forms = [], set()
    for row in versions:
        form, issued = row["form"], row["issued_at"]
        if issued is None and form not in forms and not (row["restated"] or form == RETRACTED):
            issued = -inf
        elif issued is None:
            excused = row["restated"] or form == RETRACTED
            sent = min(row["stamp"], deadline) if excused else row["stamp"]
            issued = max([sent, *(moment for moment, _ in timely)])
        forms.add(form)
        if issued <= deadline:
            timely.append((issued, row))
    newest = {}
    for _, row in sorted(timely, key=lambda each: each[0]):
        newest = {} if row["form"] == RETRACTED else newest | {row["form"]: row}
    return newest.get("normal", newest.get("point"))


def test_the_version_that_counts_is_the_one_that_a_plain_loop_finds():
    rng = np.random.default_rng(0)
    histories = [
        [
            {"series": f"{series:03}", "time": 20, "delivery": n, "block": n, "stamp": int(stamp)}
            | {"form": str(rng.choice(["normal", "point", RETRACTED], p=[0.5, 0.35, 0.15]))}
            | {"issued_at": int(rng.integers(9)) if rng.random() < 0.4 else None}
            | {"restated": bool(rng.random() < 0.1)}
            for n, stamp in enumerate(np.sort(rng.integers(9, size=rng.integers(1, 6))))
        ]
        for series in range(400)
    ]
    given = inputs([row for versions in histories for row in versions], step="1", grace="3")
    expected = [(row["series"], row["block"]) for own in histories if (row := standing(own, 6))]
    assert deadlines.counted(given)["series", "block"].rows() == expected
    assert not deadlines.judged(given)["stands"].has_nulls()


def test_an_undated_row_repeats_only_the_newest_version():
    stored = pl.DataFrame({"key": 0, "date": [1, 2], "content": [7, 8], "block": 0, "row": [0, 1]})
    incoming = stored.select("key", "content", date=pl.lit(None, pl.Int64))
    assert arrivals.with_repeats(incoming, stored, stored, ["key"])["row"].to_list() == [None, 1]


@pytest.mark.parametrize(("as_of", "changes"), [(8, [(4, 0), (8, 5)]), (4, [(4, 5)])])
def test_an_absent_row_is_zero_only_until_it_is_stated(as_of, changes):
    outcomes = [{"time": 4, "as_of": 4}, {"as_of": as_of, "value": 5}]
    timeline = Timeline(inputs([{}], outcomes, absent="zero"))
    assert timeline.changes["as_of", "value"].rows() == changes


def test_a_value_that_is_withdrawn_before_the_next_round_is_no_news():
    versions = [{"as_of": 2}, {"as_of": 3, "value": nan}, {"as_of": 6, "value": 5}]
    timeline = Timeline(inputs([{}, {"origin": 4, "time": 6}], versions))
    assert timeline.news["step", "value", "first_value", "fresh"].rows() == [(2, 5, 5, True)]


def test_tasks_are_numbered_through_the_rounds_and_a_prior_of_zero_makes_no_member():
    given = inputs([{}, {"time": 4}, {"origin": 2, "time": 4, "model": "b"}])
    timeline = Timeline(replace(given, rules=[ModelRule("b", None, 0)]))
    assert timeline.tasks["serial", "combined"].rows() == [(0, True), (1, True), (2, False)]


def test_a_steps_cuts_do_not_depend_on_the_steps_before_it():
    sizes = np.full(12, 0.3 * _PIECE_NUMBERS)
    assert _cut(sizes, np.array([10, 13, 22]))[0].tolist() == [10, 13, 17, 20, 22]
    assert _cut(sizes[3:], np.array([13, 22]))[0].tolist() == [13, 17, 20, 22]


def test_every_sheet_is_filled_once_and_the_log_scale_starts_at_zero():
    values = [0, 0.5, -0.5]
    forecasts = [{"origin": 2 * n, "time": 2 * n + 2} for n in range(4)]
    outcomes = [{"time": 2 * n + 2, "as_of": 8, "value": value} for n, value in enumerate(values)]
    timeline = Timeline(inputs(forecasts, outcomes, method="equal"))
    replay = Replay(timeline, alarms=False)
    issued, rounds = replay.issued, np.array([each.number for each in replay])
    scoring = Scoring(timeline, timeline.outcomes(), log=True, by_scenario=True)
    filled = [
        (sheet["round"], rows) for sheet, rows in scoring.filled(scoring.sheets(rounds), issued)
    ]
    assert sorted((number, len(rows)) for number, rows in filled) == [
        (0, 2),
        (1, 2),
        (2, 0),
        (3, 0),
    ]
    (composite,) = scoring.composite_rows(rounds, issued)
    assert composite["outcome"] == pytest.approx([0, log1p(0.5)])
    assert {own for _, rows in [*filled, (0, composite)] for own in rows["scenario"]} == {-1}


@pytest.mark.parametrize(("text", "rate"), [("1 in 20", 0.05), ("0.1", 0.1), ("50%", 0.5)])
def test_a_rate_of_false_alarms_can_be_written_in_three_ways(text, rate):
    assert Settings(false_alarms=text).false_alarm_rate == rate


@pytest.mark.parametrize("given", [{"false_alarms": "51%"}, {"lower": 1, "upper": 1}])
def test_a_setting_just_past_its_limit_is_refused(given):
    with pytest.raises(UsageError):
        Settings(**given)


def test_pieces_that_are_exactly_full_are_cut_alike_in_the_first_step_and_the_next():
    cuts, sizes = _cut(np.full(8, _PIECE_NUMBERS / 2), np.array([0, 4, 8]))
    assert (cuts.tolist(), set(sizes)) == ([0, 2, 4, 6, 8], {_PIECE_NUMBERS})


def test_no_piece_of_news_straddles_two_eras(monkeypatch):
    monkeypatch.setattr("prequent.engine.history._TASKS_PER_ERA", 3)
    timeline = Timeline(
        inputs([{"origin": 2 * n, "time": 20} for n in range(5)], [{"time": 20, "as_of": 20}])
    )
    pieces = Feed(timeline, np.arange(6)).news(5)
    assert [members.tasks.round.tolist() for _, members in pieces] == [[0, 1, 2], [3, 4]]


def test_grace_ends_at_the_time_forecast_unless_that_is_no_later_than_the_origin():
    given = inputs([{"origin": 4, "time": time} for time in (2, 4, 6, 20)], step="1", grace="3")
    due = given.forecasts.select(deadlines.deadline_of(given.forecasts, given))
    assert due.to_series().to_list() == [10, 10, 6, 10]


def test_a_late_undated_change_is_dated_by_its_ingest():
    judged = deadlines.judged(inputs([{}, {"delivery": 1, "stamp": 9}], step="1"))
    assert judged.filter("late")["issued"].to_list() == [9]


def test_an_undated_outcome_is_known_just_after_its_time_and_its_change_no_earlier():
    undated = {"as_of": None}
    assert knowledge.releases(inputs([{}], [undated]))["as_of"].to_list() == [3]
    changed = inputs([{}], [{"as_of": 8}, undated | {"delivery": 1, "value": 5}])
    assert knowledge.releases(changed)["as_of", "value"].row(-1) == (8, 5)


def test_a_forecast_repeats_another_whatever_the_sign_of_its_zeros():
    first, again, other = arrivals.content("point", (), np.array([[0.0], [-0.0], [1]]))
    assert first == again != other


def test_a_scale_is_the_mean_change_of_a_series_newest_values_up_to_the_origin():
    values = {"a": [1, 3, 9], "b": [5, nan, 4], "never forecast": [0, 50, 0]}
    outcomes = [
        {"series": name, "time": 2 * n, "as_of": 8, "value": value}
        for name, own in values.items()
        for n, value in enumerate(own)
    ]
    outcomes.append({"series": "a", "time": 2, "as_of": 2, "value": 70})
    forecasts = [{"series": s, "origin": 2 * n, "time": 6} for s in "ab" for n in range(3)]
    scales = Timeline(inputs(forecasts, outcomes)).history.scales
    found = scales.of(*np.indices((2, 3)).reshape(2, -1))
    assert found == pytest.approx([nan, 2, 4, nan, nan, 1], nan_ok=True)


def test_levels_of_zero_and_one_are_not_scored():
    labels = {"form": "quantiles", "labels": '["0.0", "0.25", "0.75", "1.0"]'}
    ((levels, exact),) = Timeline(inputs([labels])).levels
    assert (levels.tolist(), exact) == ([0.25, 0.75], False)


def test_presence_has_a_row_for_each_model_in_each_round_that_it_entered():
    entered = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 1)]
    rows = [{"origin": 2 * n, "time": 8, "model": "abc"[model]} for n, model in entered]
    presence = summarised(Timeline(inputs(rows))).presence
    assert presence[["round", "model"]].tolist() == entered


def test_an_exclusion_concerns_one_origin_however_near_the_next():
    rows = [{"origin": origin, "time": 9} for origin in (4, 5, 6)]
    given = inputs(rows, clock="timestamp", step="1us")
    timeline = Timeline(replace(given, exclusions=[("a", 5)]))
    assert timeline.entries["member"].to_list() == [True, False, True]


def test_each_forecast_adds_more_than_its_own_numbers_to_the_size_of_its_task():
    one, two = Timeline(inputs([{}, {"time": 4}, {"time": 4, "model": "b"}])).task_sizes
    assert two - one > 2
