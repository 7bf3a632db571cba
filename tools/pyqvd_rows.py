#!/usr/bin/env python3
"""Print a QVD file as pyqvd reads it: its field names, then each row, one JSON array a line.

A value is null, a number, a text, or [number, text]. Exits 77 if pyqvd is not installed.
"""

import json
import sys

try:
    from pyqvd import (  # type: ignore[import-untyped, import-not-found, unused-ignore]
        DualDoubleValue,
        DualIntegerValue,
        QvdTable,
        QvdValue,
    )
except ModuleNotFoundError as error:
    print(error, file=sys.stderr)
    sys.exit(77)


def plain(value: QvdValue | None) -> object:
    if value is None:
        return None
    if isinstance(value, DualIntegerValue | DualDoubleValue):
        return [value.calculation_value, value.display_value]
    return value.calculation_value


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: pyqvd_rows.py FILE", file=sys.stderr)
        return 2
    table = QvdTable.from_qvd(arguments[0])
    print(json.dumps(table.columns))
    for row in table.data:
        print(json.dumps([plain(value) for value in row]))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
