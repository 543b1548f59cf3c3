"""Missing members and overdue outcomes, against plain loops over the rounds."""

from math import ceil, inf
from statistics import median
from types import SimpleNamespace

import numpy as np

from by_hand import inputs
from prequent.engine.columns import records
from prequent.engine.lapses import _usual_wait, lapses
from prequent.engine.summaries import NEVER, summarised
from prequent.engine.timeline import Timeline

ROUNDS, SERIES = 30, 3
HISTORY = SimpleNamespace(origins=10 * np.arange(ROUNDS), roster=SimpleNamespace(series=[*"abc"]))
ROUND, OWN = np.indices((ROUNDS, SERIES)).reshape(2, -1)


def found(present=True, member=True, step=ROUND + 1, as_of=10 * ROUND + 10):
    """There is a row for each round and model, and for each round and series."""
    every = np.ones(len(ROUND), np.int64)
    presence = records(round=ROUND, model=OWN, member=(every > 0) & member)[(every > 0) & present]
    task = {"round": ROUND, "time": 10 * ROUND + 10, "horizon": every, "series": OWN}
    waits = records(**task, step=step, as_of=as_of, count=every)
    return lapses(HISTORY, SimpleNamespace(presence=presence, waits=waits))


def ninth_decile(values):
    return sorted(values)[int(0.9 * (len(values) - 1))]


def absences(rounds):
    skipped = [0, *(np.diff(rounds) - 1)]
    for count, (last, back) in enumerate(zip(rounds, [*rounds[1:], ROUNDS], strict=True), 1):
        if count >= 4 and (due := last + ninth_decile(skipped[:count][-12:]) + 2) < back:
            yield "seen", due, 10 * due, last + 1
            if back < ROUNDS:
                yield "cleared", back, 10 * back, 0


def test_a_member_is_missed_two_rounds_beyond_its_habit_and_a_benchmark_never():
    rng = np.random.default_rng(0)
    for share in np.linspace(0.3, 0.9, 30):
        present = rng.random(len(ROUND)) < share
        expected = [(m, *each) for m in (0, 1) for each in absences(ROUND[present & (m == OWN)])]
        events = found(present, member=OWN < 2)
        assert [(e.model, e.change, e.step, e.at, e.since) for e in events] == expected


def overdue(step, as_of):
    """Each late outcome's deadline and round, and the step and moment at which its wait ended."""
    waited = step - ROUND - 1
    for number, came, moment in zip(ROUND, step, as_of, strict=True):
        deciles = [ninth_decile(waited[step == s]) for s in sorted(set(step[step <= number + 1]))]
        deadline = number + 1 + (ceil(median(deciles[-12:])) if deciles else inf) + 2
        if deadline < min(came, ROUNDS):
            given_up = (deadline + 8, 10 * (deadline + 8)) if deadline + 8 < ROUNDS else (inf, inf)
            yield deadline, number, (came, moment) if came <= deadline + 8 else given_up


def story(late):
    waiting = []
    for step in range(ROUNDS + 1):
        if waiting and max(waiting)[0] == step:
            yield "cleared", *max(waiting), None
            waiting = []
        if own := [(number, end) for deadline, number, end in late if deadline == step]:
            yield "seen", step, 10 * step, (len(own), own[0][0])
            waiting += [end for _, end in own]


def test_outcomes_are_overdue_two_rounds_beyond_the_usual_wait_until_the_last_one_comes():
    rng = np.random.default_rng(1)
    for usual in [0, 1, 2] * 12:
        held_up = rng.integers(2, 14, len(ROUND)) * (rng.random(len(ROUND)) < 0.12)
        step = ROUND + 1 + rng.integers(0, usual + 1, len(ROUND)) + held_up
        as_of = 10 * step - rng.integers(0, 10, len(ROUND))
        step[step > ROUNDS] = NEVER
        events = found(step=step, as_of=as_of)
        told = [(e.change, e.step, e.at, e.example and (e.example.count, e.since)) for e in events]
        assert told == list(story(list(overdue(step, as_of))))


def test_an_overdue_outcome_counts_once_and_an_interval_has_arrived():
    # Series b is numbered before a, and each outcome is awaited by two rounds.
    tasks = [(s, n, h) for s in "abc" for n in range(s == "a", 9) for h in (1, 2)]
    forecasts = [{"series": s, "origin": 2 * n, "time": 2 * (n + h)} for s, n, h in tasks]
    known = [{"series": s, "time": t, "as_of": t} for s in "abc" for t in range(2, 20, 2)]
    ranged = {"series": "c", "time": 8, "as_of": 8, "value": np.nan, "lower": 0, "upper": 1}
    timeline = Timeline(inputs(forecasts, [*(row for row in known if row["time"] != 8), ranged]))
    (event,) = lapses(timeline.history, summarised(timeline))
    example, name = event.example, timeline.roster.series[event.example.series]
    assert (event.step, example.count, name, example.round, example.horizon) == (6, 2, "a", 2, 2)


def test_the_usual_wait_is_the_ninth_decile_of_a_steps_outcomes():
    for prompt, slow, usual in [(10, 2, 0), (9, 2, 1), (1, 1, 0), (1, 2, 1)]:
        waits = records(step=np.array([5, 5]), count=np.array([prompt, slow]))
        assert _usual_wait(waits, np.array([5, 4]), 9)[5] == usual


def test_an_alarm_that_would_be_given_up_at_the_next_origin_is_still_open():
    # Due at step 20, so overdue at 22 and given up at 30, for which there is no origin yet.
    step = np.where((ROUND == 19) & (OWN == 0), NEVER, ROUND + 1)
    assert [(event.change, event.step) for event in found(step=step)] == [("seen", 22)]
