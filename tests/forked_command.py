"""The `turncraft` command in a forked process. conftest.py passes the global `request`."""

import os
import sys

from turncraft.cli.main import main

arguments, directory, environment, output_path = globals()["request"]
os.chdir(directory)
os.environ.clear()
os.environ.update(environment)
with output_path.open("a") as output:
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
sys.argv = ["turncraft", *arguments]
sys.exit(main())
