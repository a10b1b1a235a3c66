"""What the manual names exists, and its commands parse. test_examples.py runs them."""

import json
import pkgutil
import re
import sys
import tomllib
from unittest import mock

import pytest
import yaml

from coldframe import moved
from coldframe.cli.main import _parse
from tests.manual.pages import NOT_RUN, PAGES, blocks_of, cli_arguments, is_run
from tests.support import ROOT

COMMANDS = [words for page in PAGES for block in blocks_of(page) for words in block.commands]
TEXT = "\n".join(path.read_text() for path in PAGES.values())


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_well_formed_in_the_language_that_it_names(page):
    readers = {
        "python": lambda text: compile(text, page, "exec"),
        "yaml": yaml.safe_load,
        "json": json.loads,
        "toml": tomllib.loads,
        "sh": str,
        "text": str,
    }
    for block in blocks_of(page):
        assert block.language in readers, block.text
        readers[block.language](block.text)
        assert block.language != "text" or not block.text.startswith(("coldframe ", "python "))


def test_every_command_is_one_that_its_program_takes(monkeypatch):
    from coldframe.dataloaders import service

    monkeypatch.setattr(service, "tf", mock.MagicMock())  # So that no server starts.
    for words in COMMANDS:
        match words:
            case _ if arguments := cli_arguments(words):
                _parse(arguments)
            case ["python", "-m", service.__name__, *flags]:
                monkeypatch.setattr(sys, "argv", ["service", *flags])
                service.main()
            case ["python", script, *flags]:
                source = (ROOT / script).read_text()
                assert all(f'"{flag.partition("=")[0]}"' in source for flag in flags), words
            case ["sbatch", script, *flags]:
                assert (ROOT / script).exists() and _parse(["train", *flags])
            case ["export", variable]:
                value = json.loads(variable.removeprefix("TF_CONFIG="))
                assert value["cluster"][value["task"]["type"]][value["task"]["index"]]
            case _:
                assert words[0] in ("make", "source", "pip", "pytest"), words


def test_every_excuse_for_not_running_a_command_is_needed():
    lines = [" ".join(words) for words in COMMANDS]
    assert all(any(re.search(pattern, line) for line in lines) for pattern in NOT_RUN)
    assert sum(map(is_run, COMMANDS)) > 30


def test_every_target_and_file_that_is_named_exists():
    targets = set(re.findall(r"(?:^|`)make ([\w-]+)(?:`| +#)", TEXT, re.M))
    makefile = (ROOT / "Makefile").read_text()
    assert targets and targets <= set(re.findall(r"^([\w-]+):", makefile, re.M))
    folders = r"(?<![\w/])(?:coldframe|tests|benchmarks|configs|examples|\.ci)/[\w/*]+(?:\.\w+)?"
    paths = re.findall(folders, TEXT)
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", TEXT)]
    assert len(paths) > 20 and not [path for path in paths if not any(ROOT.glob(path.rstrip("/")))]


def test_every_dotted_name_exists_under_todays_path():
    names = set(re.findall(r"(?<![\w/\"])coldframe(?:\.\w+)+", TEXT))
    for module, imported in re.findall(r"^from (coldframe\S*) import (.+)", TEXT, re.M):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    old = (*moved.MODULES, *(name.replace(":", ".") for name in moved.NAMES))
    assert len(names) > 30
    for name in names:
        pkgutil.resolve_name(name)
        assert not any(f"{name}.".startswith(f"{path}.") for path in old), name


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((?:docs/)?(\w+)\.md\)", PAGES["README"].read_text())
    assert {"README", *linked} == PAGES.keys()


def test_the_readmes_commands_are_those_that_are_run_for_the_first_model():
    readme, guide = (
        [words for block in blocks_of(page) for words in block.commands if is_run(words)]
        for page in ("README", "first_model")
    )
    assert readme and not [words for words in readme if words not in guide]
