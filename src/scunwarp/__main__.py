"""Entry point for `python -m scunwarp`."""

from scunwarp.cli import main

if __name__ == "__main__":
    main()
