"""Runs the ONNX example as it stands on the docs page."""

import contextlib
import re

from tests.support import ROOT


def run_onnx_example(folder):
    """Gives its variables. `folder` holds the files that it names."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/predict.md").read_text(), re.S)
    [code] = [block for block in blocks if "onnxruntime" in block]
    variables = {}
    with contextlib.chdir(folder):
        exec(code, variables)
    return variables
