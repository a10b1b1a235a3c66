"""The time at which a frame was taken, as annotation files and records spell it."""

import re
from datetime import datetime


def capture_time(text: str) -> datetime | None:
    """From ISO 8601 or EXIF's "2010:08:07 01:04:14", as the camera's clock showed it."""
    try:
        time = datetime.fromisoformat(re.sub(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", text.strip()))
    except ValueError:
        return None
    return time.replace(tzinfo=None)
