"""Numbers, flags and names, as annotation files spell them."""

import math
import re

from coldframe.errors import DataError
from coldframe.records.documents import shown

_FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y"), True),
    # Open Images writes -1 for "not known".
    **dict.fromkeys(("0", "0.0", "false", "no", "n", "", "none", "-1", "unspecified"), False),
    "__undefined__": False,  # CVAT's, for a choice that was never made.
}
_COMMA_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_POINT_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


def number(value: object, where: str, what: str, *, decimal_commas: bool = False) -> float:
    """A finite number. "1,5" is 1.5, but "1,500" needs `decimal_commas` to say that it is too."""
    if isinstance(value, str):
        text = value.strip()
        if (_POINT_GROUPED if decimal_commas else _COMMA_GROUPED).fullmatch(text):
            raise DataError(
                f"{where}: {what} is {shown(text)}, where the mark may be decimal or may group "
                "thousands. Write numbers with a decimal point and no grouping."
            )
        spelt: object = text.replace(",", ".")
    else:
        spelt = value
    try:
        result = float(spelt) if type(spelt) in (str, int, float) else math.nan  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e15:
        found = "missing" if value in (None, "") else shown(value)
        raise DataError(f"{where}: {what} is {found}. Write a finite number.")
    return result


def optional_number(value: object) -> float | None:
    """None for anything but a number."""
    try:
        return None if value is None else number(value, "", "")
    except DataError:
        return None


def has_decimal_comma(text: str) -> bool:
    """Whether this number's comma can only be a decimal mark."""
    return bool(re.fullmatch(r"[+-]?\d*,\d+", text)) and not _COMMA_GROUPED.fullmatch(text)


def flag(value: object, where: str, what: str) -> bool:
    """False where the value is absent."""
    try:
        return _FLAGS[str(value).strip().lower()]
    except KeyError:
        raise DataError(f"{where}: {what} is {shown(value)}. Write 0 or 1.") from None


def is_set(value: object) -> bool:
    """A flag that is no part of its format, so that anything else may stand under its name."""
    return _FLAGS.get(str(value).strip().lower(), False)


def text(value: object, where: str, what: str) -> str:
    """A name that is not empty, without the space around it."""
    name = str(value).strip() if isinstance(value, str) or type(value) is int else ""
    if not name or re.search("[\0\ud800-\udfff]", name):
        found = "missing" if value is None or isinstance(value, str) else shown(value)
        raise DataError(f"{where}: {what} is {'unreadable' if name else found}. Write a name.")
    return name


def declared_size(width: object, height: object) -> tuple[int, int] | None:
    """The size that an annotation gives its image. Tools write 0 or nothing if they have none."""
    size = round(optional_number(width) or 0), round(optional_number(height) or 0)
    return size if min(size) > 0 else None
