"""A program written against a release keeps working."""

from pathlib import Path

import pytest

from tests.release.surface import arguments, surface

LISTS = sorted(Path(__file__).parent.glob("version*.txt"))


def broken(released, today):
    """The promises that are gone, and the arguments that old calls would now lack."""
    gone = {line for line in released - today if not line.startswith("required ")}
    calls = {line.removeprefix("call ") for line in released if line.startswith("call ")}
    demanded = {line for line in today - released if line.startswith("required ")}
    return gone | {line for line in demanded if line[len("required ") :].split("(")[0] in calls}


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.stem)
def test_every_released_name_argument_flag_and_key_is_kept(path):
    assert not broken(set(path.read_text().splitlines()), set(surface()))


@pytest.mark.parametrize(
    ("today", "is_broken"),
    [
        (lambda a, b=1, c=2: None, False),
        (lambda a=0, b=1: None, False),
        (lambda a, c=2, b=1: None, True),
        (lambda a, b=2: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
        (lambda renamed, b=1: None, True),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(today, is_broken):
    released = set(arguments("f", lambda a, b=1: None))
    assert bool(broken(released, set(arguments("f", today)))) == is_broken
