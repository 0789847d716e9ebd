"""`python -m wick` is the `wick` command."""

from _wick_native import main

main()
