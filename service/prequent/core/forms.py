"""Every form of forecast, by the name under which it is stored.

A form is any subclass of `Form` that states a `name`, in the modules below or in `families/`.
"""

import pkgutil
from importlib import import_module

from prequent.core import categories, families, histogram, interval, point, quantiles, samples
from prequent.core.distribution import Form, Precedence

_MODULES = [categories, histogram, interval, point, quantiles, samples] + [
    import_module(f"{families.__name__}.{module.name}")
    for module in pkgutil.iter_modules(families.__path__)
]
_FOUND = {
    form.name: form
    for module in _MODULES
    for form in vars(module).values()
    if isinstance(form, type) and issubclass(form, Form) and "name" in vars(form)
}

FORMS: dict[str, type[Form]] = dict(sorted(_FOUND.items()))
FAMILIES: dict[str, type[Form]] = {
    name: form for name, form in FORMS.items() if form.precedence is Precedence.FAMILY
}
