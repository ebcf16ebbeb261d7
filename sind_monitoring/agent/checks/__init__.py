"""The checks of workers. `suites` directs an `agent` in each node, from the client or from a controller."""
