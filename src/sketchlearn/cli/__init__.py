"""The command line: parse, call, print. Each command imports what it needs only when it runs."""

from sketchlearn.cli.main import main

__all__ = ["main"]
