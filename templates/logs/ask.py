"""Puts one question after another to the journals' reader, which spares each a start of Python."""

import sys

from sind_monitoring.exporter import journal

for request in sys.stdin:
    if code := journal.main(request):
        sys.exit(code)
    journal.send(end=True)
