"""``python -m bayeskit``."""

from bayeskit.cli import main

if __name__ == "__main__":
    main(prog_name="bayeskit")
