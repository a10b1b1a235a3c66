"""Keeps a peer off the network. Import it before the peer."""

import os
import sys
import tempfile
from typing import Any

SETTINGS = tempfile.TemporaryDirectory()
"""Ultralytics' own, so that the user's are neither read nor changed."""


def _refuse(event: str, arguments: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("Peers are timed offline.")


sys.addaudithook(_refuse)
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
os.environ["YOLO_CONFIG_DIR"] = SETTINGS.name
