"""Carries what the user changed in data.yaml over to the data.yaml of a new conversion."""

import re
from pathlib import Path

import yaml

from coldframe.datasets.notes import some_of
from coldframe.errors import DataError
from coldframe.records.yaml_reader import YamlReader

_Key = tuple[str, ...]
_Settings = dict[_Key, yaml.Node]

_SKELETON = ("task", "skeleton")
_PART_NAMES = (*_SKELETON, "names")
# What any conversion writes, as a key and its value.
_ROUTINE = re.compile(
    r"task\.(\w+_data\.(num_examples .*|input_path (\$\{config_dir\}/\w+-\*\.tfrecord)?)"
    r"|label_map \$\{config_dir\}/label_map\.pbtxt|(annotation_file|model\.num_classes) null)"
)


def merged_config(path: Path, edited: str, written: str | None, new: str) -> tuple[str, list[str]]:
    """`edited`, with what changed from `written` to `new`, and the keys of the user's edits.

    `written` is None for a folder that does not say what was written into it.
    """
    ours, theirs = _settings(new, path), _settings(edited, path)
    base = _presumed(theirs, ours) if written is None else _settings(written, path)
    edits, changes = _differing(base, theirs), _differing(base, ours)
    clashes = [key for key in _differing(theirs, ours) if key in edits and key in changes]
    if _PART_NAMES in changes:
        clashes += [key for key in edits if key[:2] == _SKELETON and key not in clashes]
    clashes += [a for a in edits for b in changes if a != b and a[: len(b)] == b[: len(a)]]
    if clashes:
        raise DataError(
            f"{path}: {'may hold' if written is None else 'holds'} your edits to "
            f"{some_of(['.'.join(key) for key in dict.fromkeys(clashes)])}, which the new "
            "conversion changes too. Give --out a new folder, and copy what still applies."
        )
    text = _patched(edited, theirs, {key: ours.get(key) for key in changes})
    return text, [".".join(key) for key in edits]


def _presumed(theirs: _Settings, ours: _Settings) -> _Settings:
    """Takes any difference from the new conversion for an edit, but for counts and paths."""
    sections = {key[:2] for key in theirs}
    # A decoder that only the new file has comes from converting another kind of data.
    lacking = {key for key in ours.keys() - theirs.keys() if "decoder" in key}
    base = {key: node for key, node in ours.items() if key[:2] in sections and key not in lacking}
    for key, node in theirs.items():
        if _ROUTINE.fullmatch(f"{'.'.join(key)} {node.value}"):
            base[key] = node
    if _PART_NAMES in _differing(theirs, ours) and _PART_NAMES in theirs:
        # Either the user or the source changed the names, so both count as having done so.
        base[_PART_NAMES] = yaml.ScalarNode("", "")
    return base


def _settings(text: str, path: Path) -> _Settings:
    """As nodes, which keep the spelling of each value and its place in the text."""

    def leaves(node: yaml.Node, key: _Key) -> _Settings:
        if not isinstance(node, yaml.MappingNode) or not node.value:
            return {key: node}
        return {k: n for a, b in node.value for k, n in leaves(b, (*key, a.value)).items()}

    root = YamlReader(str(path), DataError, ignores_tags=True).read(text)
    if not isinstance(root.value, dict):
        raise DataError(f"{path}: holds no settings. Mend it, or give --out a new folder.")
    return leaves(root.source, ())


def _differing(first: _Settings, second: _Settings) -> list[_Key]:
    def value(node: object) -> object:
        inner = node.value if isinstance(node, yaml.Node) else node
        return [*map(value, inner)] if isinstance(inner, list | tuple) else inner

    return [key for key in first | second if value(first.get(key)) != value(second.get(key))]


def _patched(text: str, settings: _Settings, changes: dict[_Key, yaml.Node | None]) -> str:
    """New counts are put in place. Anything more lays the file out anew, its comments first."""
    counts = {key: node for key, node in changes.items() if node and str(node.value).isdigit()}
    if counts.keys() == changes.keys() and counts.keys() <= settings.keys():
        for key in sorted(counts, key=lambda key: -settings[key].start_mark.index):
            start, end = settings[key].start_mark.index, settings[key].end_mark.index
            text = text[:start] + counts[key].value + text[end:]
        return text
    comments = "".join(f"{c}\n" for c in re.findall(r"(?:^|\s)(#.*)", text, re.MULTILINE))
    kept = {key: node for key, node in {**settings, **changes}.items() if node}
    return comments + yaml.serialize(_tree(kept), allow_unicode=True)


def _tree(settings: _Settings) -> yaml.Node:
    if () in settings:
        return settings[()]
    pairs = [
        (
            yaml.ScalarNode(f"tag:yaml.org,2002:{'merge' if name == '<<' else 'str'}", name),
            _tree({key[1:]: node for key, node in settings.items() if key[0] == name}),
        )
        for name in dict.fromkeys(key[0] for key in settings)
    ]
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs)
