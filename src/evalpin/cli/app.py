"""The Typer application: help, usage errors, and every command line that is not plain."""

import inspect
from typing import Annotated, Any

import typer

from evalpin import __version__
from evalpin.cli.parameters import REQUIRED, Argument, Command, parameters


def _for_typer(command: Command) -> Any:
    def call(**values: Any) -> None:
        raise typer.Exit(command(**values) or 0)

    declared = []
    for each in parameters(command):
        marker = each.marker
        if isinstance(marker, Argument):
            info = typer.Argument(
                help=marker.help, metavar=marker.metavar and marker.metavar.strip("[]"), show_default=False
            )
        else:
            shown = each.default not in (None, False)
            info = typer.Option(
                each.flag, help=marker.help, metavar=marker.metavar, min=marker.min, show_default=shown
            )
        default = inspect.Parameter.empty if each.default is REQUIRED else each.default
        annotation = Annotated[each.type, info]  # type: ignore[name-defined]
        declared.append(
            inspect.Parameter(
                each.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        )
    call.__signature__ = inspect.Signature(declared)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in declared}
    call.__doc__ = command.__doc__
    return call


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evalpin {__version__}")
        raise typer.Exit


def build_app(commands: dict[str, Command]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    @app.callback(context_settings={"help_option_names": ["-h", "--help"]})
    def evalpin(
        folder: Annotated[
            str | None, typer.Option("-C", metavar="DIR", help="Work as if started in DIR.")
        ] = None,
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """Pin an eval suite in git, and find out what moved the score.

        Exit status: 0 fine, 1 a finding, 2 bad usage or input, 3 undecided.
        """

    for name, command in commands.items():
        app.command(name)(_for_typer(command))
    return app
