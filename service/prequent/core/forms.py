"""Every form of forecast, by the name under which it is stored."""

from prequent.core.categories import Categories, Event, OrderedCategories
from prequent.core.distribution import Form, Precedence
from prequent.core.families.bounded import Beta, Triangular, Uniform
from prequent.core.families.counts import NegativeBinomial, Poisson
from prequent.core.families.normal import Normal, NormalMixture
from prequent.core.families.positive import Gamma, LogNormal
from prequent.core.families.symmetric import Laplace, Logistic, StudentT
from prequent.core.histogram import Histogram
from prequent.core.interval import Interval
from prequent.core.point import Point
from prequent.core.quantiles import Gridded, Quantiles, Tabulated, TabulatedCounts
from prequent.core.samples import Samples

_ALL: tuple[type[Form], ...] = (
    Beta,
    Categories,
    Event,
    Gamma,
    Gridded,
    Histogram,
    Interval,
    Laplace,
    Logistic,
    LogNormal,
    NegativeBinomial,
    Normal,
    NormalMixture,
    OrderedCategories,
    Point,
    Poisson,
    Quantiles,
    Samples,
    StudentT,
    Tabulated,
    TabulatedCounts,
    Triangular,
    Uniform,
)

FORMS: dict[str, type[Form]] = {form.name: form for form in _ALL}
FAMILIES: dict[str, type[Form]] = {
    name: form for name, form in FORMS.items() if form.precedence is Precedence.FAMILY
}
