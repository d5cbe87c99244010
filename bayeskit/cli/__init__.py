"""The ``bayeskit`` command."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from bayeskit.cli.statuses import BAD_INPUT, INTERRUPTED, NO_ANSWER
from bayeskit.errors import BayeskitError

_MODULES = {"derive": "derive", "estimate": "estimate", "check": "check", "test": "detect"}
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


class _Commands(click.Group):
    """Loads only the command that is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _MODULES.get(cmd_name)
        return getattr(import_module(f"bayeskit.cli.{module}"), module) if module else None

    def invoke(self, ctx: click.Context) -> Any:
        """Report every failure in a line or two, and never with the status 1 of a wrong answer."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            message, status = "interrupted.", INTERRUPTED
        except (BayeskitError, ImportError) as error:
            message, status = str(error), BAD_INPUT
        except MemoryError:
            message, status = "out of memory. If the data file is large, split it.", BAD_INPUT
        except OSError as error:
            message, status = f"{error.filename or 'a file'}: {error.strerror}.", BAD_INPUT
        except Exception as error:
            if os.environ.get("BAYESKIT_DEBUG"):
                raise
            message = f"bayeskit has a fault here ({error!r}). Set BAYESKIT_DEBUG=1 to see where."
            status = NO_ANSWER
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(status)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="bayeskit", prog_name="bayeskit")
def main() -> None:
    """Bayesian estimation and detection from a declared model.

    A MODEL is a file, or the text itself in quotation marks.

    \b
    Examples:
      bayeskit derive "p ~ Beta(a, b); y ~ Binomial(N, p)"
      bayeskit estimate "p ~ Beta(3, 2); y ~ Binomial(N, p)" N=500 y=287
      bayeskit check "p ~ Beta(1, 1); y ~ Binomial(N, p)" --mean "(y + 1)/(N + 2)"
      bayeskit test --h0 "x[i] ~ Normal(0, 1)" --h1 "x[i] ~ Normal(1, 1)" --pfa 0.01 N=10
    """


def run() -> None:
    """The command as a process of its own, which can be set up for a short life."""
    # Nearly all that a command allocates is modules and rows of data, which stay until it ends.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Its matrices are small, and idle BLAS threads spin for a tenth of a second after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main(prog_name="bayeskit")
    finally:
        gc.freeze()  # Python would search it all for cycles on the way out.
