"""Do one piece of QVD work with another library, and print the seconds that it took.

Starting Python, importing the library and loading the rows for `build` are not timed.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable

KEY = "id_commande"


def qvdrs_merge(old: str, delta: str, out: str) -> Callable[[], None]:
    qvd = importlib.import_module("qvd")
    return lambda: qvd.concatenate_pk_qvd(old, delta, out, pk=KEY)


def qvdrs_build(csv: str, out: str) -> Callable[[], None]:
    qvd = importlib.import_module("qvd")
    rows = importlib.import_module("pyarrow.csv").read_csv(csv).combine_chunks().to_batches()[0]
    return lambda: qvd.QvdTable.from_arrow(rows, table_name="ORDERS").save(out)


def pyqvd_merge(old: str, delta: str, out: str) -> Callable[[], None]:
    table = importlib.import_module("pyqvd").QvdTable

    def work() -> None:
        before, new = table.from_qvd(old), table.from_qvd(delta)
        key, new_rows = before.columns.index(KEY), new.data
        impacted = {row[key].calculation_value for row in new_rows}
        kept = [row for row in before.data if row[key].calculation_value not in impacted]
        table(kept + new_rows, before.columns).to_qvd(out)

    return work


def main(name: str, *paths: str) -> None:
    jobs: dict[str, Callable[..., Callable[[], None]]] = {
        "qvdrs-merge": qvdrs_merge,
        "qvdrs-build": qvdrs_build,
        "pyqvd-merge": pyqvd_merge,
    }
    work = jobs[name](*paths)
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
    # Not timed, in the peer's favour: its writes must not slow the next measure down.
    with open(paths[-1], "rb") as written:
        os.fsync(written.fileno())


if __name__ == "__main__":
    main(*sys.argv[1:])
