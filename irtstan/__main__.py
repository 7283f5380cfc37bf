import sys

from irtstan.cli import run

sys.exit(run())
