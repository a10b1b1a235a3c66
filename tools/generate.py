"""Writes the files that follow from the code: golden configs, and the manual's generated pages.

With --check it writes nothing, and fails if any is out of date.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # Run as a script, it would not find its own package.

from coldframe import get_experiment  # noqa: E402
from coldframe.configs.loading.loader import to_yaml  # noqa: E402
from tools.pages import commands, garden_keys, python, settings  # noqa: E402

GENERATED = "<!-- Written by `make docs`. -->\n"


def wanted_files() -> dict[Path, str]:
    golden = ROOT / "tests/configs/golden"
    files = {golden / f"{name}.yaml": to_yaml(get_experiment(name)) for name in settings.recipes()}
    for module in (settings, garden_keys, commands, python):
        files[ROOT / f"docs/{module.__name__.rpartition('.')[2]}.md"] = GENERATED + module.page()
    return files


def main() -> int:
    wanted = wanted_files()
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    if "--check" in sys.argv:
        for path in stale:
            print(
                f"{path.relative_to(ROOT)} is out of date. Run `make docs`, and review the change."
            )
        return int(bool(stale))
    for path in stale:
        path.write_text(wanted[path])
    return 0


if __name__ == "__main__":
    sys.exit(main())
