import re
from pathlib import Path

import pytest

import coldframe
from coldframe import ConfigError, DataError, UserError
from coldframe.configs.loading import nodes
from coldframe.datasets.edits import merged_config
from coldframe.engine.runs.directory import RunDirectory
from coldframe.records.documents import parse_yaml


def test_no_other_module_parses_yaml():
    call = re.compile(r"yaml\.(\w*load|compose|parse|scan)\w*\(")
    sources = Path(coldframe.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if call.search(path.read_text())] == ["yaml_reader.py"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", ":2: a is set twice"),
        ("a:\n\tb: 1", ":2: is not YAML.*not tabs"),
        ("a: &a [*a]", ":1: passes the limit"),
        ("a: \x07", ": holds characters that YAML forbids"),
    ],
)
def test_settings_data_edits_and_runs_report_a_fault_alike(tmp_path, text, message):
    path = tmp_path / "params.yaml"
    path.write_text(text)
    for error, read in [
        (ConfigError, lambda: nodes.from_file(path)),
        (DataError, lambda: parse_yaml(text, path)),
        (DataError, lambda: merged_config(path, text, None, "a: 1")),
        (UserError, RunDirectory(str(tmp_path)).settings),
    ]:
        with pytest.raises(error, match=f"params.yaml{message}"):
            read()


def test_other_programs_files_keep_their_spelling_and_may_hold_tags():
    text = "base: &b {x: 007}\nnames: [no, null, ~]\nf: !!python/name:len a\nc: {<<: *b, y: }"
    assert parse_yaml(text, "a.yaml") == {
        "base": {"x": "007"},
        "names": ["no", "null", "~"],
        "f": "a",
        "c": {"x": "007", "y": ""},
    }


def test_stored_settings_have_their_types(tmp_path):
    (tmp_path / "params.yaml").write_text("a: {b: [1, 0.5, '2'], c: true, d: null}")
    expected = {"a": {"b": [1, 0.5, "2"], "c": True, "d": None}}
    assert RunDirectory(str(tmp_path)).settings() == expected


def test_a_count_is_replaced_in_place_after_text_that_is_not_ascii():
    edited = "# Bäume 木 🌳\ntask: {count: 10}\n"
    text, _ = merged_config(Path("data.yaml"), edited, "task: {count: 10}", "task: {count: 7}")
    assert text == "# Bäume 木 🌳\ntask: {count: 7}\n"
