"""Each member's record against the pool, and how far apart the members' forecasts lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prequent.core.additive import Additive, padded_sum
from prequent.core.arrays import Floats, Ints, grown
from prequent.core.dependence import ratio
from prequent.core.ledger import Ledger, Lesson, worth

# Every member starts as if it had been a tenth worse than the pool on 20 independent outcomes.
PRIOR_EVIDENCE = 20
_PRIOR_EXCESS = 0.1
_RECENT_HALF_LIFE = 8
_LEAST_NOISE = 0.5
_DISTANCE_MEMORY = 160


@dataclass(frozen=True)
class Record:
    """`excess` is a member's loss over the pool's on the same tasks, less 1, after shrinkage.

    `evidence` is the number of independent outcomes behind it, as far as they are remembered.
    `distance` is what one member would lose if another were the truth, over the pool's loss.
    """

    excess: Floats
    evidence: Floats
    distance: Floats


class Skill(Additive, frozen=True):
    """The ledger has, by model: its loss less the pool's, the pool's, the tasks' size and number.

    `apart[0]` sums the squared gaps between two models, and `apart[1]` the tasks that they shared.
    Until a step is settled, its own such sums wait in `latest`, and its tasks are counted in `met`.
    """

    ledger: Ledger = Ledger()
    apart: Floats = np.zeros((2, 0, 0))
    latest: Floats = np.zeros((2, 0, 0))
    met: int = 0

    @property
    def started(self) -> bool:
        return bool(self.ledger.sums[..., -1].any())

    @classmethod
    def taught(
        cls, lesson: Lesson, task: Ints, model: Ints, losses: Floats, places: Floats, scale: Floats
    ) -> Self:
        """`losses[entry, voice]` has the member's loss and the pool's, and `scale` is by task.

        `places` put the voices in a space whose squared distances are losses over the scale.
        """
        # Large tasks count for more, but by the root of their scale, so that none decides alone.
        size = np.sqrt(scale)
        signs = np.array([sign for _, sign in lesson.entries])[:, task, None]
        own, pooled = (losses * signs).sum(axis=0).T * ratio(size, scale)[task]
        counted = (lesson.change * (scale > 0))[task]
        figures = np.column_stack([own - pooled, pooled, counted * size[task], counted])
        ledger, new = Ledger.posted(lesson, task, model, figures), counted > 0
        if not new.any():
            return cls(ledger)
        latest, met = _compared(task[new], model[new], places[new])
        return cls(ledger, latest=latest, met=met)

    def settled(self) -> Self:
        kept = 0.5 ** (worth(float(self.met)) / _DISTANCE_MEMORY)
        return type(self)(self.ledger.settled(), padded_sum(self.apart * kept, self.latest))

    def record(self, models: Ints, beat: float, memory: float) -> Record:
        """`memory` is a half-life in independent outcomes: noisy targets get more rounds."""
        ledger = self.ledger
        totals, evidence = np.einsum("raf->rf", ledger.sums), worth(ledger.tasks)
        kept = ledger.kept(beat, memory / np.maximum(evidence, 1))
        measure, usual = ledger.measures(totals[:, 1], totals[:, 2], kept)
        per_task = ratio(evidence, ledger.tasks)
        own = grown(ledger.sums, int(models.max()) + 1, axis=1).take(models, axis=1)
        gap, base = (
            own[..., :2].transpose(2, 0, 1) * ratio(per_task * totals[:, 3], measure)[:, None]
        )
        excess = (kept @ gap + _PRIOR_EXCESS * PRIOR_EVIDENCE) / (kept @ base + PRIOR_EVIDENCE)
        recent = ledger.kept(beat, _RECENT_HALF_LIFE)
        excess += _change(gap - excess * base, base, kept, recent, float(evidence.max()))
        distance = self._distances(models) / max(usual, 1e-9)
        return Record(excess, (kept * per_task) @ own[..., 3], distance)

    def _distances(self, models: Ints) -> Floats:
        """Members that never met are taken to be as far apart as the others are on average."""
        apart, count = self.apart, int(models.max()) + 1
        if count > apart.shape[1]:
            apart = padded_sum(apart, np.zeros((2, count, count)))
        gaps, shared = apart[:, models[:, None], models]
        distance = np.maximum(ratio(gaps, shared), 0)
        others = ~np.eye(len(models), dtype=np.bool_)
        met = (shared > 0) & others
        return np.where(met, distance, distance[met].mean() if met.any() else 1) * others


def _compared(task: Ints, model: Ints, places: Floats) -> tuple[Floats, int]:
    """The sums for `Skill.apart`, and the number of tasks."""
    models = np.bincount(model).nonzero()[0]
    row = models.searchsorted(model)
    table = np.zeros((len(models), task[-1] + 1, places.shape[1]))
    present = np.zeros(table.shape[:2])
    table[row, task], present[row, task] = places, 1
    flat = table.reshape(len(models), -1)
    squares = np.einsum("mtk,mtk->mt", table, table) @ present.T
    sums = np.zeros((2, models[-1] + 1, models[-1] + 1))
    sums[:, models[:, None], models] = squares + squares.T - 2 * flat @ flat.T, present @ present.T
    return sums, int(np.count_nonzero(present.any(axis=0)))


def _change(surprise: Floats, base: Floats, kept: Floats, recent: Floats, one: float) -> Floats:
    """How far each member's last few rounds depart from its record, if by more than noise.

    That counts from one standard error, and in full from two. `one` is a round's evidence.
    """
    total = recent @ base + one
    change = recent @ surprise / total
    present = base > 0
    lately = recent**2 @ (surprise - change * base) ** 2
    as_usual = ratio(kept @ surprise**2, kept @ present) * (recent**2 @ present)
    noise = np.sqrt(np.maximum(lately, as_usual) + (_LEAST_NOISE * one) ** 2) / total
    trusted: Floats = change * np.minimum(np.maximum(abs(change) / noise - 1, 0), 1)
    return trusted
