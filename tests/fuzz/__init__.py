"""The fuzzers of our parsers."""
