"""Faults that the user can mend. The command line prints them and exits with status 2."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A fault in the user's config, data or machine. The message says where, what and the fix."""


class ConfigError(UserError):
    """A setting or a registered name is wrong."""


class DataError(UserError):
    """A record, image, annotation file or label map is wrong."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice spelt most like `word`, ignoring case, or None when none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or "" when nothing is close."""
    match = nearest(word, choices)
    return f" Did you mean {match}?" if match else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def missing_extra(extra: str, needed_for: str) -> UserError:
    """The error to raise when an optional dependency does not import."""
    return UserError(
        f"{needed_for} needs the `{extra}` extra. In coldframe's folder, run: "
        f'pip install ".[{extra}]"'
    )
