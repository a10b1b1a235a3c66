"""Trains an experiment: the same as `coldframe train`."""

import sys

from coldframe.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
