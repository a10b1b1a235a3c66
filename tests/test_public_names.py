import ast
from pathlib import Path

import coldframe


def test_every_public_name_loads_and_type_checkers_see_the_same_names():
    tree = ast.parse(Path(coldframe.__file__).read_text())
    imports = next(node for node in tree.body if isinstance(node, ast.If)).body
    typed = {name.name for node in imports for name in node.names}
    assert typed == {getattr(coldframe, name).__name__ for name in coldframe.__all__}
