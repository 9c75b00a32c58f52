"""`whitebox profile`: a table's shape, and how the table was read."""

import argparse
import json
from pathlib import Path

from whitebox_daemon.cli.common_options import (
    add_json,
)
from whitebox_daemon.cli.output_files import check_cache
from whitebox_daemon.cli.table_options import add_table_arguments, columns_text, table_settings
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.table import Reading
from whitebox_daemon.values.document import shape_json
from whitebox_daemon.values.table import Shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    parser.add_argument(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="keep the counts here, so that the next call reads only new rows",
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = table_settings(arguments)
    if arguments.cache:
        check_cache(arguments.cache, settings)
    with open_table(settings, arguments.cache, sampling=False) as table:
        shape = table.scan()
        reading = table.reading()
    if arguments.json:
        print(json.dumps(shape_json(shape) | {"format": reading.form, "columns": reading.columns}))
    else:
        print(_text(shape, reading))
    return 0


def _text(shape: Shape, reading: Reading) -> str:
    first = f" (first: {shape.first_rejected})" if shape.first_rejected else ""
    lines = {
        "Users": f"{shape.users:,}",
        "Items": f"{shape.items:,}",
        "Ratings": f"{shape.ratings:,}",
        "Density": f"{100 * shape.density:.3g}%",
        "Squared degrees": f"{shape.user_degree_squares:,.0f} over users, "
        f"{shape.item_degree_squares:,.0f} over items",
        "Rejected rows": f"{shape.rejected_rows:,}{first}",
        "Read as": reading.form,
        "Columns": columns_text(reading),
    }
    return "\n".join(f"{label:<17}{value}" for label, value in lines.items())
