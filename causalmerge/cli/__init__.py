"""The command line. It imports what a command needs only when that command runs."""

import sys
from pathlib import Path

import click

from causalmerge.commands import COMMANDS
from causalmerge.errors import ContradictionError, InputError


@click.command()
@click.argument("command", type=click.Choice(list(COMMANDS)))
@click.argument("spec", type=Path)
@click.option("--json", "as_json", is_flag=True)
def main(command: str, spec: Path, as_json: bool) -> None:
    from dataclasses import replace

    from causalmerge.report.document import to_json
    from causalmerge.study.loading import load_study

    try:
        study = load_study(spec)
        result = COMMANDS[command].engine()(study)
    except (InputError, ContradictionError) as error:
        click.echo(error, err=True)
        sys.exit(2 if isinstance(error, InputError) else 3)
    click.echo(to_json(replace(result, warnings=study.warnings + result.warnings)), nl=False)
