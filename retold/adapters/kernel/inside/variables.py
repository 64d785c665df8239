"""Carries a notebook's variables from one cell's process to the next, in a file."""

import functools
import importlib
import io
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any

import cloudpickle  # type: ignore[import-untyped]

_CACHED = type(functools.cache(len))


class _Namespace:
    """Stands for the globals of whichever cell loads it."""

    def __reduce__(self) -> tuple[object, ...]:
        return vars, (sys.modules["__main__"],)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: IO[bytes], namespace: dict[str, Any]) -> None:
        super().__init__(file)
        self._namespace = namespace

    def reducer_override(self, value: Any) -> Any:
        if type(value) is _CACHED and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        ours = isinstance(value, FunctionType) and value.__globals__ is self._namespace
        if not ours or reduced is NotImplemented:
            return reduced
        # cloudpickle would give the function a copy of its globals, and it would miss what later cells assign.
        make, (code, _, *arguments), (state, slots), *rest = reduced
        return make, (code, _Namespace(), *arguments), (state, slots | {"__globals__": {}}), *rest


def _cached(function: FunctionType, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def load(path: Path, namespace: dict[str, Any]) -> None:
    with path.open("rb") as file:
        sys.path[:], submodules = pickle.load(file)
        for name in submodules:
            with suppress(Exception):
                importlib.import_module(name)
        namespace.update(pickle.load(file))


def save(path: Path, namespace: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Returns the names that were kept, and those that could not be."""
    values, lost = {name: value for name, value in namespace.items() if not name.startswith("__")}, []
    for name, value in list(values.items()):
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            lost += [] if value.closed else [name]
            with suppress(Exception):
                value.flush()
            del values[name]
    # What pickles as a mere name in `__main__` could not be loaded, and would take all the rest with it.
    sys.modules["__main__"], draft = ModuleType("__main__"), path.with_suffix(".new")
    with draft.open("wb") as file:
        pickle.dump((sys.path, _submodules(values)), file)
        start = file.tell()
        if not _dumped(values, file, namespace):
            with Path(os.devnull).open("wb") as nowhere:
                lost += [name for name, value in values.items() if not _dumped(value, nowhere, namespace)]
            values = {name: value for name, value in values.items() if name not in lost}
            file.seek(start)
            file.truncate()
            _Pickler(file, namespace).dump(values)
    draft.replace(path)
    return [name for name in values if name != "_"], [name for name in lost if name != "_"]


def _dumped(value: object, file: IO[bytes], namespace: dict[str, Any]) -> bool:
    try:
        _Pickler(file, namespace).dump(value)
    except Exception:
        return False
    return True


def _submodules(values: dict[str, Any]) -> list[str]:
    """`import xml.dom` binds `xml` alone, and importing that again does not bring `dom` back."""
    bound = tuple(f"{value.__name__}." for value in values.values() if isinstance(value, ModuleType))
    return [name for name in list(sys.modules) if name.startswith(bound)]
