"""Tests that run for many rounds."""
