"""Discovers the kinds of record, so that adding one takes a module in this package and nothing else."""

from importlib import import_module
from pkgutil import iter_modules

from retold.schemas import work
from retold.schemas.work.record import Record

MODULES = [
    import_module(f"{work.__name__}.{module.name}") for module in iter_modules(work.__path__) if module.name != "kinds"
]

KINDS: list[type[Record]] = [
    kind
    for module in MODULES
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Record) and "TABLE" in vars(kind)
    if kind.__module__ == module.__name__
]
