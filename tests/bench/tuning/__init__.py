"""Varies each tuned constant, and measures what that does to the results. See docs/tuning.md."""
