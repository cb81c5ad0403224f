"""Finds the modules that declare URLs, routes or tasks, so that adding one needs no entry in a central list."""

import importlib
import pkgutil
from typing import Any


def declared_in(package: str, name: str) -> list[Any]:
    """The value of `name` in each module of the package that has one. Modules in its folders are not imported."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    modules = [importlib.import_module(f"{package}.{module.name}") for module in found]
    return [getattr(module, name) for module in modules if hasattr(module, name)]


def urlpatterns_in(package: str) -> list[Any]:
    """The URLs that are declared by the modules of the package, and by those in its folders."""
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return [url for module in found for url in getattr(importlib.import_module(module.name), "urlpatterns", ())]
