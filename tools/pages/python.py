"""The Python reference. It reads the source, so needs no TensorFlow and shows types as written."""

import ast
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import coldframe

ROOT = Path(coldframe.__file__).parents[1]
MODULES = {
    "coldframe": " ".join(vars(coldframe)["__all__"]),
    "coldframe.testing": "check_task check_compiles check_gradients check_placement",
    "coldframe.console": "Table Plot",
    "coldframe.datasets": "Dataset DatasetItem Source register_demo_dataset",
    "coldframe.datasets.annotations": "Box LabelledImage",
    "coldframe.datasets.box_dataset": "box_dataset",
    "coldframe.evaluation.statistics": "Description Statistics",
    "coldframe.evaluation.suspects": "Reviewer Suspect",
    "coldframe.drawing.boxes": "draw_boxes",
    "coldframe.inference.predictor": "Predictor",
    "coldframe.models.layers": "channels_of",
    "coldframe.models.pretrained.loaders": "StoredWeights",
    "coldframe.models.retinanet": "build_retinanet build_head",
}
"""The names that the manual documents, by module."""
IN_FULL = [
    "Task",
    "Affine",
    "DatasetFacts",
    "Means",
    "Description",
    "Parser",
    "Decoder",
    "Serving",
    "Resampling",
    "Result",
    "Reviewer",
    "Scores",
    "Suspect",
    "Statistics",
    "StoredWeights",
    "Predictor",
]
"""Classes whose members a user overrides, fills in or calls. The others get one line."""
INTRODUCTION = """# Python reference

The public interface is what this page and the rest of the manual show. Names in `coldframe` are
imported on first use, so reading a config does not load TensorFlow. [Settings](settings.md) has the
fields of the config classes, [Callbacks](callbacks.md) the hooks, and `help()` the rest.
"""
Definition = ast.FunctionDef | ast.ClassDef


def page() -> str:
    parts = [INTRODUCTION]
    for module, names in MODULES.items():
        lines, sections = [], []
        for name in sorted(names.split(), key=lambda name: (name[0].isupper(), name)):
            found = _find(module, name)
            assert found, f"{module} has no function or class {name}"
            home, node = found
            if name in IN_FULL and isinstance(node, ast.ClassDef):
                sections.append(_section(home, node))
            else:
                lines.append(_item(_call(node), ast.get_docstring(node)))
        parts += [f"## {module}\n", *filter(None, ["".join(lines), *sections])]
    return "\n".join(parts)


@functools.cache
def _body(module: str) -> list[ast.stmt]:
    stem = ROOT / module.replace(".", "/")
    paths = stem / "__init__.pyi", stem / "__init__.py", stem.with_suffix(".py")
    return next((ast.parse(path.read_text()).body for path in paths if path.exists()), [])


def _find(module: str, name: str) -> tuple[str, Definition] | None:
    """Where `name` is defined, following imports within the package."""
    for node in _body(module):
        if isinstance(node, Definition) and node.name == name:
            return module, node
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if (alias.asname or alias.name) == name and isinstance(node, ast.ImportFrom):
                return _find(f"{module}." * node.level + str(node.module), alias.name)
    return None


def _item(form: str, docstring: str | None) -> str:
    """A list entry with the docstring's first paragraph."""
    summary = " ".join((docstring or "").partition("\n\n")[0].split())
    return f"- `{form}`" + (f": {summary}" if summary else "") + "\n"


def _call(node: Definition) -> str:
    """A function's signature, or a class with the arguments that make one."""
    if isinstance(node, ast.FunctionDef):
        return _signature(node)
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            return f"{node.name}({_arguments(member)})"
    bases = [_base_name(base) for base in node.bases]
    decorators = [ast.unparse(decorator).partition("(")[0] for decorator in node.decorator_list]
    if "NamedTuple" in bases or any(name.endswith("dataclass") for name in decorators):
        fields = [ast.unparse(m.target) for m in node.body if isinstance(m, ast.AnnAssign)]
        return f"{node.name}({', '.join(name for name in fields if name[0] != '_')})"
    return f"class {node.name}({', '.join(bases)})" if bases else f"class {node.name}"


def _section(module: str, node: ast.ClassDef) -> str:
    members: dict[str, str] = {}
    for owner in [node, *_bases(module, node)]:
        members |= {name: text for name, text in _members(owner) if name not in members}
    parts = f"### {node.name}", ast.get_docstring(node), "".join(members.values())
    return "\n\n".join(filter(None, parts))


def _base_name(base: ast.expr) -> str:
    return ast.unparse(base).partition("[")[0]


def _bases(module: str, node: ast.ClassDef) -> Iterator[ast.ClassDef]:
    """Those within the package, nearest first."""
    for home, base in filter(None, (_find(module, _base_name(base)) for base in node.bases)):
        if isinstance(base, ast.ClassDef):
            yield base
            yield from _bases(home, base)


def _members(owner: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for node, following in itertools.zip_longest(owner.body, owner.body[1:]):
        if isinstance(node, ast.FunctionDef):
            name, form, docstring = node.name, _signature(node), ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            form = ast.unparse(node)
            name, docstring = form.split()[0].rstrip(":"), None
            if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
                docstring = str(following.value.value)
        else:
            continue
        if name == "__init__" or not name.startswith("_"):
            yield name, _item(form, docstring)


def _arguments(node: ast.FunctionDef) -> str:
    return re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))


def _signature(node: ast.FunctionDef) -> str:
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{node.name}: {returns}"
    return f"{node.name}({_arguments(node)})" + (f" -> {returns}" if returns != "None" else "")
