"""Lets `python -m retold` stand for `retold`."""

from retold.cli.main import main

main()
