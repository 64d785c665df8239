"""Gives a forked child its own connections, threads and locks, and keeps it from touching its parent's."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cached_property
from threading import Lock, RLock
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet


class Resource(Protocol):
    @property
    def close(self) -> Callable[[], None]: ...


R = TypeVar("R", bound=Resource)

_LOCK = type(Lock())
_all: "WeakSet[PerProcess[Any]]" = WeakSet()
_descriptors: "WeakSet[HasDescriptor]" = WeakSet()
_pid = os.getpid()


class HasDescriptor(Protocol):
    @property
    def closed(self) -> bool: ...

    def fileno(self) -> int: ...


class PerProcess(Generic[R]):
    """Opens the resource at once, and again at its first use in each forked child."""

    def __init__(self, open_: Callable[[], R]) -> None:
        _notice_fork()
        self._open, self._lock = open_, Lock()
        self._resource: R | None = open_()
        _all.add(self)

    def get(self) -> R:
        _notice_fork()
        with self._lock:
            if self._resource is None:
                self._resource = self._open()
            return self._resource

    def close(self) -> None:
        _notice_fork()
        if self._resource is not None:
            self._resource.close()

    def _abandon(self) -> None:
        # Never collected, not even at exit: finalizers would act on sockets and an epoll set that the parent shares.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._resource))
        self._resource, self._lock = None, Lock()


def keep_from_children(connection: HasDescriptor) -> None:
    """A child's copy of the socket would keep the session and its locks alive after this process has died."""
    _descriptors.add(connection)


def _notice_fork() -> None:
    """Also called at each use, since a server that forks in C, such as uWSGI, may run no hook."""
    global _pid
    if _pid == os.getpid():
        return
    for holder in list(_all):
        holder._abandon()
    _release_descriptors()
    _replace_locks()
    _pid = os.getpid()


def _release_descriptors() -> None:
    """Each number stays taken, so that no inherited object can write to whatever is opened next."""
    null = os.open(os.devnull, os.O_RDWR)
    for connection in list(_descriptors):
        if not connection.closed:
            os.dup2(null, connection.fileno(), inheritable=False)
    _descriptors.clear()
    os.close(null)


def _replace_locks() -> None:
    """A thread that held one at the fork is not here to release it. Until Python 3.12 a cached property has one too."""
    for module in [module for name, module in list(sys.modules.items()) if name.startswith("retold.") and module]:
        for name, value in list(vars(module).items()):
            if type(value) is _LOCK:
                setattr(module, name, Lock())
            elif isinstance(value, type) and value.__module__ == module.__name__:
                for member in vars(value).values():
                    if type(member) is cached_property:
                        vars(member)["lock"] = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_notice_fork)
