"""`python -m coldframe` is the `coldframe` command."""

import sys

from coldframe.cli.main import main

sys.exit(main())
