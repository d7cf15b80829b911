"""What a Python kernel must not share with others that were forked or restored from one image."""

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
    """A module's global generator. One that a cell has seeded is meant to repeat, and is left."""

    def __init__(self, module: ModuleType, *setters: str) -> None:
        self._seed = module.seed
        self._is_chosen = False
        for name in ("seed", *setters):
            setattr(module, name, self._watch(getattr(module, name)))

    def _watch(self, setter: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(setter)
        def watched(*arguments: Any, **named: Any) -> None:
            setter(*arguments, **named)
            self._is_chosen = any(value is not None for value in (*arguments, *named.values()))

        return watched

    def reseed(self) -> None:
        if not self._is_chosen:
            self._seed()


class Identity:
    def __init__(self) -> None:
        self._generators = [_Generator(random, "setstate"), _Generator(numpy.random, "set_state")]
        self._host = ""
        self._is_unused = True

    def refresh(self, is_rehearsal: bool) -> None:
        """Before each cell. A new host name shows that this is a new sandbox, or a fork of one."""
        host = os.uname().nodename
        if host == self._host and not self._is_unused:
            return
        self._host = host
        for generator in self._generators:
            generator.reseed()
        ssl.RAND_add(os.urandom(32), 32)
        vars(tempfile)["_name_sequence"] = None
        vars(platform)["_uname_cache"] = None
        # Later, there may be children that know the key.
        if self._is_unused:
            multiprocessing.current_process().authkey = os.urandom(32)
        self._is_unused &= is_rehearsal
