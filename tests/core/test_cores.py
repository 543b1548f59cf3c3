import os
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from prequent import UsageError
from prequent.core.cores import for_each, one_blas_thread, side_by_side, thread_count


@pytest.mark.parametrize(("cores", "expected"), [(None, 1), (3, 3), (64, 4)])
def test_threads_follow_the_cores_that_the_process_may_use(monkeypatch, cores, expected):
    monkeypatch.delenv("PREQUENT_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: cores)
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


def test_results_come_in_order_and_few_items_are_taken_ahead(monkeypatch):
    monkeypatch.setenv("PREQUENT_THREADS", "2")
    items = iter(range(10))
    results = side_by_side(lambda item: -item, items)
    assert next(results) == 0
    assert next(items) == 3
    assert list(results) == [-1, -2, -4, -5, -6, -7, -8, -9]


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        for_each(lambda item: 1 / item, range(-3, 4))


def test_blas_keeps_one_thread_until_its_last_holder_leaves():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in counts()
        assert counts() == {2}
