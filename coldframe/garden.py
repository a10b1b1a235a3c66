"""Model Garden's own vision experiments, as `garden/NAME`. They run on its code, not on ours."""

import importlib.util
import re
from pathlib import Path

from coldframe.errors import ConfigError, did_you_mean, missing_extra

PREFIX = "garden/"
TRAINERS = {"vision": "official.vision.train", "projects/yolo": "official.projects.yolo.train"}
_REGISTRATION = re.compile(r"""register_config_factory\(\s*['"]([\w.-]+)['"]""")


def experiments() -> dict[str, str]:
    """The module that trains each, or nothing without the extra.

    The names are read from Model Garden's source, since importing it takes many seconds.
    """
    spec = importlib.util.find_spec("official")
    return {
        PREFIX + name: trainer
        for root in (spec and spec.submodule_search_locations) or []
        for folder, trainer in TRAINERS.items()
        for file in sorted(Path(root, folder, "configs").glob("*.py"))
        for name in _REGISTRATION.findall(file.read_text(encoding="utf-8"))
    }


def trainer_of(name: str) -> str:
    known = experiments()
    if not known:
        raise missing_extra("garden", name)
    if name not in known:
        raise ConfigError(f'"{name}" is not in Model Garden.{did_you_mean(name, known)}')
    return known[name]
