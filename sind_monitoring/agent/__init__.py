"""What runs inside nodes: checks, incidents and the deadlines of drains.

A node's image may hold no more than Python 3.9 and its standard library.
"""
