"""Benchmarks: gst-reticle beside its peers, in one run."""
