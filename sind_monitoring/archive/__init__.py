"""A cluster's run as one file: `sind export` writes it, and `sind open` brings it back."""
