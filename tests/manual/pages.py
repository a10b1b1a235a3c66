"""The manual's pages, their code blocks, and the commands that a test cannot run."""

import re
import shlex
from typing import NamedTuple

from tests.support import ROOT

PAGES = {path.stem: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
NOT_RUN = {
    r"^make |^source ": "it sets up an environment; .ci/run calls the targets",
    r"^pip install ": "it needs an index; test_installing.py and .ci/packaging check it",
    r"^export TF_CONFIG=|dataloaders\.service|--tf_data_service": "it names other machines",
    r"your_garden_file|--experiment=garden/": "it needs Model Garden's files or its trainer",
    r"^coldframe sweep ": "it starts six processes; its trials' settings are checked",
    r"--tpu=|num_gpus=|^sbatch ": "it needs that hardware",
    r"^coldframe doctor --train": "it takes minutes; test_trial.py runs it on a tiny task",
    r"^python benchmarks/": "it downloads weights",
}
"""Why, by pattern. They are parsed like all commands, and every other command is run."""


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file_name(self):
        """The file that a first line such as `# counting.py` says it is."""
        match = re.match(r"# ([\w.]+\.(py|yaml))\n", self.text)
        return match and match[1]

    @property
    def commands(self):
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks_of(page):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", PAGES[page].read_text(), re.S | re.M)
    return [Block(*parts) for parts in found]


def is_run(words):
    return not any(re.search(pattern, " ".join(words)) for pattern in NOT_RUN)


def cli_arguments(words):
    """What coldframe's command line gets, or None for another program."""
    if words[:2] == ["python", "train.py"]:
        return ["train", *words[2:]]
    return words[1:] if words[0] == "coldframe" else None
