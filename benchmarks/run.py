"""Run the benchmarks and print Markdown tables. `--help` lists the options."""

import importlib
from pathlib import Path

import click

from harness import HEADER, table_row

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
HEADLINE = (
    *("compilers", "one_tree", "commands", "startup", "build"),
    *("codegen", "languages", "sql", "diagrams"),
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--headline", is_flag=True, help=f"Run only {', '.join(HEADLINE)}.")
@click.option("--quick", is_flag=True, help="Small inputs: checks that the benchmarks run.")
def main(names, headline, quick):
    """Time treecc beside its peers. Without NAMES, run every benchmark."""
    for name in HEADLINE if headline else names or NAMES:
        module = importlib.import_module(f"bench_{name}")
        click.echo(f"## {name}\n\n{module.__doc__.strip()}\n")
        # A benchmark of something other than time yields the lines of its own table.
        timed = False
        for case in module.cases(quick):
            if isinstance(case, str):
                click.echo(case)
            else:
                click.echo(table_row(case) if timed else f"{HEADER}\n{table_row(case)}")
            timed = not isinstance(case, str)
        click.echo()


if __name__ == "__main__":
    main()
