import os
import threading

import numpy as np
import pytest

from prequent import UsageError
from prequent.core.cores import for_each, thread_count


@pytest.mark.parametrize(("cores", "expected"), [({5}, 1), ({0, 3, 7}, 3), (set(range(64)), 4)])
def test_threads_follow_the_cores_that_the_process_may_use(monkeypatch, cores, expected):
    monkeypatch.delenv("PREQUENT_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: cores, raising=False)
    assert thread_count() == expected


@pytest.mark.parametrize("count", [1, 5])
def test_users_set_the_number_of_threads(monkeypatch, count):
    monkeypatch.setenv("PREQUENT_THREADS", str(count))
    together, seen = threading.Barrier(count, timeout=20), set()

    def work(_):
        together.wait()
        for_each(lambda _: seen.add((threading.get_ident(), np.geterr()["over"])), range(2))

    with np.errstate(over="raise"):
        for_each(work, range(2 * count))
    assert [state for _, state in seen] == ["raise"] * count
    assert ((threading.get_ident(), "raise") in seen) == (count == 1)


@pytest.mark.parametrize("given", ["0", "-1", "two"])
def test_a_thread_count_must_be_one(monkeypatch, given):
    monkeypatch.setenv("PREQUENT_THREADS", given)
    with pytest.raises(UsageError, match=f"PREQUENT_THREADS is '{given}'"):
        thread_count()
