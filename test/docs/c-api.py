"""The commands of docs/c-api.md run, on the file that it shows, and print what it says."""

# UNSUPPORTED: sanitize
# The page's command does not link the sanitizers' runtime.
# REQUIRES: numpy
# RUN: %python %s %{build}

import re
import sys

from support.manual import DOCS, assert_printed, follow

promised = re.findall(r"^\./jit.*# (.*)", (DOCS / "c-api.md").read_text(), re.MULTILINE)
assert len(promised) == 3
assert_printed(follow("c-api.md", sys.argv[1], "development"), *promised)
