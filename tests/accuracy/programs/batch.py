"""batch.py SECONDS: does one job, and has no handler."""

import sys

from . import ledger

ledger.ready()
ledger.work(float(sys.argv[1]))
