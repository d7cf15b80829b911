"""Resets the random state that Python kernels restored from one snapshot must not share."""

import functools
import multiprocessing
import os
import platform
import random
import ssl
import tempfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy.random


class _Generator:
    """A module's global random generator. It is not reseeded if a cell has seeded it."""

    def __init__(self, module: ModuleType, *setters: str) -> None:
        self._seed = module.seed
        self._is_seeded = False
        for name in ("seed", *setters):
            setattr(module, name, self._watch(getattr(module, name)))

    def _watch(self, setter: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(setter)
        def watched(*arguments: Any, **keywords: Any) -> None:
            setter(*arguments, **keywords)
            self._is_seeded = any(value is not None for value in (*arguments, *keywords.values()))

        return watched

    def reseed(self) -> None:
        if not self._is_seeded:
            self._seed()


class Identity:
    def __init__(self) -> None:
        self._generators = [_Generator(random, "setstate"), _Generator(numpy.random, "set_state")]
        self._host = ""
        self._is_unused = True

    def refresh(self, is_warm_up: bool) -> None:
        """Call this before each cell. A new host name means a new sandbox, or a fork of one."""
        host = os.uname().nodename
        if host == self._host and not self._is_unused:
            return
        self._host = host
        for generator in self._generators:
            generator.reseed()
        ssl.RAND_add(os.urandom(32), 32)
        vars(tempfile)["_name_sequence"] = None
        vars(platform)["_uname_cache"] = None
        # Once a cell has run, child processes may depend on the existing key.
        if self._is_unused:
            multiprocessing.current_process().authkey = os.urandom(32)
        self._is_unused &= is_warm_up
