"""`sind verify`. `judge` is pure; `live` feeds it from a running realm."""
