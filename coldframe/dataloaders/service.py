"""Starts the servers of the tf.data service, which runs training pipelines on other machines.

    python -m coldframe.dataloaders.service --host=HOST --port=5050
    python -m coldframe.dataloaders.service --host=OTHER_HOST --dispatcher=HOST:5050

The first line starts a dispatcher and one worker, and the second one more worker.
"""

import argparse
import socket

import tensorflow as tf

from coldframe.errors import UserError

SECONDS_TO_CONNECT = 10


def check_reachable(address: str) -> None:
    """TensorFlow would wait for an absent dispatcher for ever, and in silence."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_CONNECT).close()
    except (OSError, ValueError, OverflowError) as error:
        raise UserError(
            f"No tf.data service answers at {address} ({error}). Start its dispatcher, and give "
            "its address as host:port."
        ) from error


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--host", required=True, help="the name by which others reach this machine")
    parser.add_argument(
        "--port", type=int, default=0, help="the dispatcher's (default: a free one)"
    )
    parser.add_argument("--dispatcher", metavar="ADDRESS", help="join this one as a worker")
    args = parser.parse_args()
    service, address = tf.data.experimental.service, args.dispatcher
    if address is None:
        dispatcher = service.DispatchServer(service.DispatcherConfig(port=args.port))
        address = f"{args.host}:{dispatcher.target.rpartition(':')[2]}"
    worker = service.WorkerServer(service.WorkerConfig(address, f"{args.host}:%port%"))
    print(f"Serving. Train with --tf_data_service={address}", flush=True)
    worker.join()


if __name__ == "__main__":
    main()
