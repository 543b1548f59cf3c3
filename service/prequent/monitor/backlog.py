"""Shares a run's targets between the process that leads it and a crew."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Self

from prequent.monitor.crew import Crew, first_done

log = logging.getLogger(__name__)

# Does those targets in another process, and says what went wrong with any.
type Errand = Callable[[list[str]], list[str]]

# In the time that they take: what any target costs, and the most that one bundle is filled to.
_TARGET_BYTES = 200_000
_BUNDLE_BYTES = 5_000_000


class Backlog:
    """While it is entered, a thread hands the shareable targets to the crew, largest first.

    It does not say what was done, since only the store knows that.
    """

    def __init__(self, sizes: Mapping[str, int], crew: Crew, errand: Errand) -> None:
        self._crew, self._errand = crew, errand
        self._weights = {name: size + _TARGET_BYTES for name, size in sizes.items()}
        ordered, shareable = sorted(sizes, key=sizes.__getitem__), set(crew.shareable(sizes))
        self._shared = deque(name for name in ordered if name in shareable)
        self._kept = deque(name for name in ordered if name not in shareable)
        self._unfinished = len(self._shared)
        self._failure: Exception | None = None
        self._changed, self._over = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._relay, name="prequent-backlog", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def own(self) -> Iterator[str]:
        """The leader's targets: those that only it can do, then what the crew has left."""
        yield from self._kept
        while not self._crew.in_charge:
            with self._changed:
                if not self._shared:
                    break
                name = self._shared.popleft()
                self._unfinished -= 1
            yield name

    def wait(self, progress: Callable[[int, int], None]) -> None:
        """Returns once the crew has nothing in hand. A run can do without mere helpers."""
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: not self._unfinished or self._failure, 0.2):
                    break
            progress(len(self._weights) - self._unfinished, len(self._weights))
        if self._failure and self._crew.in_charge:
            raise self._failure

    def _relay(self) -> None:
        try:
            if not self._over.wait(self._crew.delay) and self._shared:
                self._hand_out()
        except Exception as error:
            log.debug("The crew has given up.", exc_info=True)
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _hand_out(self) -> None:
        crew = self._crew
        # An empty errand comes first, so that no target waits for a process to start.
        hands = range(min(crew.hands, len(self._shared)))
        out: dict[Future[Any], int] = {crew.submit(self._errand, []): 0 for _ in hands}
        while out and not self._over.is_set():
            for future in first_done(crew, out):
                for fault in crew.result(future):
                    log.warning("%s", fault)
                if bundle := self._next_bundle(finished=out.pop(future)):
                    out[crew.submit(self._errand, bundle)] = len(bundle)

    def _next_bundle(self, finished: int) -> list[str]:
        """Bundles shrink towards the end, so that all hands finish together."""
        with self._changed:
            self._unfinished -= finished
            self._changed.notify()
            left = sum(self._weights[name] for name in self._shared)
            bundle, room = [], min(left / (2 * self._crew.hands + 2), _BUNDLE_BYTES)
            while self._shared and room > 0:
                bundle.append(self._shared.pop())
                room -= self._weights[bundle[-1]]
            return bundle
