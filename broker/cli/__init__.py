"""The `rochelobe` command. Each command imports its work when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
import threading

import typer

from rochelobe.broker.cli import (
    classify,
    demo,
    explain,
    operate,
    plan,
    retrain_cv,
    retrain_geometry,
    retrain_morphology,
    retrain_outbursts,
    serve,
    tail,
)
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.text import printable

_START_UP_S = 2.5

app = typer.Typer(
    help="Tag eclipsing binaries and cataclysmic variables in survey alert streams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, passwords among them
)
for command in (
    *(demo.demo, classify.classify, explain.explain, tail.tail, plan.plan, serve.serve),
    *(operate.run, operate.replay, operate.status, operate.rescore, operate.recover),
):
    app.command()(command)
app.add_typer(operate.dead_letters, name="dead-letters")

retrain = typer.Typer(no_args_is_help=True, help="Train, compare and promote models.")
retrain.add_typer(retrain_morphology.app)
retrain.add_typer(retrain_geometry.app)
retrain.add_typer(retrain_cv.app)
retrain.add_typer(retrain_outbursts.app)
app.add_typer(retrain, name="retrain")


def _pause_collector() -> None:
    """A sixth of a short command's time would go on looking for garbage among what it imports."""
    gc.disable()
    timer = threading.Timer(_START_UP_S, gc.enable)
    timer.daemon = True
    timer.start()


def main() -> None:
    _pause_collector()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its idle threads spin
    atexit.register(gc.freeze)  # or a second goes on collecting TensorFlow's objects on the way out
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except RochelobeError as error:
        sys.exit("rochelobe: " + "\n".join(map(printable, str(error).splitlines())))
    except SystemError:  # which a compiled library can make of a KeyboardInterrupt that is raised within it
        if not serve.signals_received:
            raise
        sys.exit(128 + signal.SIGINT)
