"""The installed LIBERO: its tasks, its files, and importing it without side effects."""

import importlib.util
import os
import pickle
import re
import runpy
import sys
import tempfile
import types
import warnings
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

from tops import Error
from tops.eval.simulator import Vector

# The standard limits, a little above each suite's longest demonstration.
MAX_STEPS = {"spatial": 220, "object": 280, "goal": 300, "10": 520, "90": 400}
FIXED_STARTS = 50  # a task


def instructions(suite: str) -> dict[str, str]:
    """The benchmark's sentences by task name, in its order."""
    # Run as a file, since the package around it imports PyTorch.
    names = runpy.run_path(str(_root() / "benchmark/libero_suite_task_map.py"))["libero_task_map"]
    return {
        name: re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " ")
        for name in names[f"libero_{suite}"]
    }


def definition(suite: str, task: str) -> Path:
    return _root() / f"bddl_files/libero_{suite}/{task}.bddl"


def fixed_starts(suite: str, task: str) -> Vector:
    """The benchmark's initial states, a row each. PyTorch wrote them, but as plain NumPy."""
    with zipfile.ZipFile(_root() / f"init_files/libero_{suite}/{task}.pruned_init") as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        starts: Vector = pickle.loads(archive.read(name))
    return starts


@cache
def environment_class() -> Any:
    """Imports LIBERO, which fetches its assets if they are missing."""
    _root()
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa draws in the worker's own thread
    # Without this module, robosuite prints advice and opens a log in /tmp.
    sys.modules.setdefault("robosuite.macros_private", types.ModuleType("macros_private"))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        # Without a configuration, LIBERO asks questions and writes one to the home folder.
        Path(folder, "config.yaml").touch()
        os.environ["LIBERO_CONFIG_PATH"] = os.environ["MPLCONFIGDIR"] = folder
        try:
            import libero.libero as package
            from libero.libero.envs.env_wrapper import ControlEnv
        except (ImportError, AttributeError, RuntimeError) as error:  # the last two from OpenGL
            raise Error(f"LIBERO is installed but does not load: {error}") from error
    assets = Path(os.environ.get("TOPS_LIBERO_ASSETS") or package.get_assets_path()).absolute()
    if not (assets / "scenes").is_dir():
        raise Error(
            f"LIBERO's assets are not in {assets}: download the dataset lerobot/libero-assets "
            "from Hugging Face, and set TOPS_LIBERO_ASSETS to its folder"
        )
    package._assets_path_cache = str(assets)
    return ControlEnv


def _root() -> Path:
    spec = importlib.util.find_spec("libero")
    if spec is None or not spec.submodule_search_locations:
        raise Error("LIBERO is not installed: start this as ./run python -m tops.eval libero")
    return Path(next(iter(spec.submodule_search_locations)), "libero")
