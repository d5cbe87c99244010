"""``python -m bayeskit``."""

from bayeskit.cli import run

if __name__ == "__main__":
    run()
