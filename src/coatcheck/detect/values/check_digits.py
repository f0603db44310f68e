"""The validators of python-stdnum. Each is a module of its own, which loads on first use."""

from functools import cache
from importlib import import_module
from types import ModuleType

import stdnum


@cache
def scheme(name: str) -> ModuleType:
    return import_module(f".{name}", stdnum.__name__)
