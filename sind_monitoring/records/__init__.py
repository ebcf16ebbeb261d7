"""The formats and states that the client, the nodes' agent and the exporter share.

It runs inside nodes too, so it needs only Python 3.9's standard library.
"""
