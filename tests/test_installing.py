"""What pyproject.toml and the docs promise an installer. `.ci/packaging` runs pip itself."""

import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from coldframe.errors import missing_extra
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
TESTED_WITH = {
    "constraints.txt": ["tfds", "export", "test", "lint"],
    "constraints-garden.txt": ["garden", "test"],
}


def pins(file):
    lines = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / file).read_text(), re.MULTILINE)
    return {canonicalize_name(name): Version(version) for name, version in lines}


@pytest.mark.parametrize("name", ["tensorflow", "keras"])
def test_the_range_of_a_framework_is_that_of_its_tested_minor_versions(name):
    [allowed] = [r.specifier for r in map(Requirement, PROJECT["dependencies"]) if r.name == name]
    oldest, newest = sorted(pins(file)[name] for file in TESTED_WITH)
    assert oldest in allowed and f"{newest.major}.{newest.minor}.99" in allowed
    assert f"{newest.major}.{newest.minor + 1}.0" not in allowed
    assert f"{oldest.major}.{oldest.minor - 1}.99" not in allowed


@pytest.mark.parametrize("file", TESTED_WITH)
def test_the_tested_versions_are_ones_that_the_extras_allow(file):
    lines = PROJECT["dependencies"] + [line for name in TESTED_WITH[file] for line in EXTRAS[name]]
    tested = pins(file)
    for requirement in map(Requirement, lines):
        version = tested.get(canonicalize_name(requirement.name))
        assert version is None or version in requirement.specifier, requirement


def test_the_tpu_list_is_the_core_list_with_another_tensorflow():
    lines = re.findall(r"^[^#\n]+", (ROOT / "requirements-tpu.txt").read_text(), re.MULTILINE)
    tpu, core = (
        {r.name: r.specifier for r in map(Requirement, x)} for x in (lines, PROJECT["dependencies"])
    )
    assert "2.20.0" in tpu.pop("tensorflow-tpu") & core.pop("tensorflow")
    assert "2.20.0" in tpu.pop("tensorboard") & core.pop("tensorboard")
    assert tpu == core


@pytest.mark.parametrize(("tools", "expected"), [([], '-e "."'), (["nvidia-smi"], '-e ".[gpu]"')])
def test_make_demo_installs_cuda_only_beside_a_driver(tmp_path, tools, expected):
    for tool in tools:
        (tmp_path / tool).touch(0o755)
    command = [shutil.which("make"), "-n", "demo", f"VENV={tmp_path}/venv"]
    assert expected in subprocess.check_output(command, cwd=ROOT, env={"PATH": tmp_path}, text=True)


def test_every_install_line_brings_coldframe_from_its_folder_with_extras_that_exist():
    texts = [page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    source = "".join(module.read_text() for module in ROOT.glob("coldframe/**/*.py"))
    texts += [str(missing_extra(x, "")) for x in re.findall(r'missing_extra\("(\w+)"', source)]
    lines = re.findall(r"pip install ([^`#\n]+)", "\n".join(texts))
    assert '".[tfds]"' in lines
    for line in lines:
        targets = [word for word in shlex.split(line) if not word.startswith("-")]
        folders, extras = zip(
            *(target.rstrip("]").partition("[")[::2] for target in targets), strict=True
        )
        assert "." in folders and all((ROOT / f / "pyproject.toml").exists() for f in folders), line
        assert set(re.findall(r"\w+", ",".join(extras))) <= EXTRAS.keys(), line
