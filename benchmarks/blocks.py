"""Why the store keeps blocks: the flu hub's quantile forecasts, as blocks and as a row each."""

import sqlite3
import tempfile
import time
from pathlib import Path

import numpy as np

FORECASTS, LEVELS, PER_FILE = 464_639, 23, 212


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(path, columns, rows, decode):
    store = sqlite3.connect(path)
    store.execute(f"CREATE TABLE forecasts (origin, {columns})")
    store.execute("CREATE INDEX by_origin ON forecasts (origin)")

    def write():
        with store:
            marks = ", ".join("?" * (columns.count(",") + 2))
            store.executemany(f"INSERT INTO forecasts VALUES ({marks})", rows)

    def read():
        *keys, numbers = zip(*store.execute("SELECT * FROM forecasts"), strict=True)
        decode(keys)
        assert np.frombuffer(b"".join(numbers)).size == FORECASTS * LEVELS

    print(f"{path.stem:<8} write {timed(write):.2f} s, read {timed(read):.2f} s")
    store.close()


def main():
    numbers = np.random.default_rng(0).random((FORECASTS, LEVELS))
    keys = np.arange(FORECASTS)[:, None] // [8000, PER_FILE, 4, 1]
    files = [slice(start, start + PER_FILE) for start in range(0, FORECASTS, PER_FILE)]
    with tempfile.TemporaryDirectory() as folder:
        blocks = ((int(keys[f][0, 0]), keys[f].tobytes(), numbers[f].tobytes()) for f in files)
        measure(Path(folder, "blocks"), "keys, numbers", blocks, lambda read: b"".join(read[1]))
        rows = zip(*keys.T.tolist(), map(np.ndarray.tobytes, numbers), strict=True)
        measure(Path(folder, "rows"), "model, series, time, numbers", rows, np.array)


if __name__ == "__main__":
    main()
