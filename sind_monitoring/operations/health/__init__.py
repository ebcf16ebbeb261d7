"""`sind health`: the workers' states, their incidents, and which of them are lemons."""
