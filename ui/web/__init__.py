"""The local web page and the HTTP API behind it."""
