"""Everything about a target, other than its data, that changes results."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeAlias

import msgspec

from prequent.engine.clock import Clock, Span
from prequent.errors import UsageError

COMPOSITE = "composite"

Role: TypeAlias = Literal["member", "benchmark"]
Kind: TypeAlias = Literal["real", "count", "proportion", "nonnegative"]
Release: TypeAlias = Literal["first", "latest"] | Annotated[int, msgspec.Meta(ge=1)]


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """None means that nobody has said, so the value is inferred or has its stated default."""

    method: str = "adaptive"
    step: str | None = None
    grace: str = "1"
    delay: str | None = None
    release: Release | None = None
    absent: Literal["unknown", "zero"] | None = None
    kind: Kind | None = None
    lower: float | None = None
    upper: float | None = None
    categories: tuple[str, ...] = ()
    ordered: bool = False

    def __post_init__(self) -> None:
        for span in (self.grace, self.delay):
            if span is not None:
                Span.parse(span)
        if self.step is not None and Span.parse(self.step).size <= 0:
            raise UsageError(f"The step is {self.step}, but it must be longer than zero.")
        if self.lower is not None and self.upper is not None and not self.lower < self.upper:
            raise UsageError(f"The lower bound, {self.lower}, must be below {self.upper}.")

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> "Settings":
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"{error}. See `prequent targets set --help`.") from error


class Target(msgspec.Struct, frozen=True):
    """`clock` and `keys` are fixed by the first data. The user's settings override a layout's."""

    name: str
    clock: Clock
    keys: tuple[str, ...]
    categorical: bool = False
    declared: dict[str, object] = {}
    chosen: dict[str, object] = {}

    @property
    def settings(self) -> Settings:
        return Settings.parse(self.declared | self.chosen)
