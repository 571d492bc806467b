import os
import sys

# `python -m` puts the current folder first, where a project's `yaml.py` would run in place of the library.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from evalpin.cli.main import main

main()
