"""`python -m pynmf` is the `pynmf` command."""

from pynmf.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
