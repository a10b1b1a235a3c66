"""Turns text into the scalar that a type hint asks for, and describes hints in words."""

import math
import os
import types
import typing
from typing import Any, Literal

from coldframe.configs.base import Rules
from coldframe.configs.loading.nodes import Node
from coldframe.errors import did_you_mean

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Mismatch(Exception):
    """A value does not fit its setting. The message continues a sentence led by the key."""


def options(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the hint alone."""
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def describe(hint: Any) -> str:
    return " or ".join(map(_describe_one, options(hint)))


def _describe_one(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return ", ".join(map(str, arguments)).join(("one of ", "") if arguments[1:] else ("", ""))
    if origin is list:
        return f"a list, each {describe(arguments[0])}"
    if origin is dict:
        return f"a mapping to {describe(arguments[1])}"
    return "null" if hint is types.NoneType else _WORDS.get(hint, "a group of settings")


def read_scalar(node: Node, hint: Any, rules: Rules) -> Any:
    text, choices = node.value, options(hint)
    if text is None or (text in ("None", "none", "") and not node.quoted):
        if types.NoneType in choices:
            return None
        if str in choices:
            return ""
    if isinstance(text, str):
        for choice in choices:
            try:
                return _within_bounds(_parse(text, choice, node, rules), rules)
            except (KeyError, ValueError, OverflowError):
                continue
    words = [str(v) for c in choices if typing.get_origin(c) is Literal for v in c.__args__]
    hint_text = did_you_mean(text, words) if isinstance(text, str) else ""
    raise Mismatch(f"must be {describe(hint)}, not {node}.{hint_text}")


def _parse(text: str, hint: Any, node: Node, rules: Rules) -> Any:
    if typing.get_origin(hint) is Literal:
        return {str(value): value for value in typing.get_args(hint)}[text]
    if hint is bool:
        return _BOOLEANS[text.strip().lower()]
    if hint is str and rules.is_path:
        return os.path.expanduser(text.replace("${config_dir}", node.folder))
    if hint is str:
        return text
    if hint is int and text.strip().lstrip("+-").replace("_", "").isdigit():
        return int(text)
    number = float(text.lower().replace(".inf", "inf"))
    if hint is float and not math.isnan(number):
        return number
    if hint is int and number.is_integer():
        return int(number)
    raise ValueError(text)


def _within_bounds(value: Any, rules: Rules) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if rules.at_least is not None and value < rules.at_least:
            raise Mismatch(f"must be at least {rules.at_least}, not {value}.")
        if rules.above is not None and value <= rules.above:
            raise Mismatch(f"must be above {rules.above}, not {value}.")
        if rules.at_most is not None and value > rules.at_most:
            raise Mismatch(f"must be at most {rules.at_most}, not {value}.")
    return value
