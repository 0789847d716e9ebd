"""Tests save this as ethosu/regor.py, before the real one, and append lines that change `regor`."""

import importlib.machinery
import importlib.util
import os  # noqa: F401
import sys
import time  # noqa: F401

others = list(sys.modules["ethosu"].__path__)[1:]
spec = importlib.machinery.PathFinder.find_spec(__name__, others)
regor = sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(regor)
