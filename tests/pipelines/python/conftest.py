"""Lets the tests of this folder import the build's Python package."""

import sys

import pytest

import devices
from support import BUILD, PACKAGE

sys.path.insert(0, str(PACKAGE))
# A sanitized build has no package, because Python would have to preload the sanitizer.
if devices.build_option(BUILD, "b_sanitize") != "none":
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
