"""Benchmarks. Each times gst-reticle and a peer, another program for the same job, in one run."""
