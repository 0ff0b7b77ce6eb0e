"""Time `kgc import` on made-up graphs with skewed degrees, and print a Markdown table.

Usage: python benchmarks/importing.py [FACTS ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

FORMATS = ("tsv", "csv.gz", "parquet")


def write_files(folder: Path, facts: int) -> None:
    """Write one random graph in each of the `FORMATS`.

    Call it in a process of its own, so that its memory is not counted as the import's.
    """
    import numpy as np  # noqa: PLC0415
    import pandas as pd  # noqa: PLC0415

    rng = np.random.default_rng(0)
    entities = pd.Index([f"Gene::Entité, no. {n:07}" for n in range(facts // 10)])
    relations = pd.Index([f"relation_{n}" for n in range(100)])
    table = pd.DataFrame()
    for column, ids in {"head": entities, "relation": relations, "tail": entities}.items():
        skewed = rng.random(facts) ** 2  # low indices become hubs
        table[column] = ids[(len(ids) * skewed).astype(int)]
    table.to_csv(folder / "facts.tsv", sep="\t", index=False, header=False)
    table.to_csv(
        folder / "facts.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    table.to_parquet(folder / "facts.parquet")


def measure(file: Path) -> tuple[float, float]:
    """Import a file, and return the seconds with Python's start, and the peak memory in GB."""
    command = [sys.executable, "-m", "kgc_core", "import", str(file), "--name", file.name]
    environment = {**os.environ, "KGC_HOME": str(file.parent)}
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, failure, usage = os.wait4(process.pid, 0)
    if failure:
        sys.exit(f"Importing {file.name} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak_bytes / 1e9


def main() -> None:
    print("| Facts | File | MB | Seconds | Peak GB |\n|---|---|---|---|---|")
    for facts in map(int, sys.argv[1:] or ["500000", "5000000"]):
        with tempfile.TemporaryDirectory() as folder:
            with get_context("spawn").Pool(1) as pool:
                pool.apply(write_files, (Path(folder), facts))
            for suffix in FORMATS:
                file = Path(folder, f"facts.{suffix}")
                seconds, peak = measure(file)
                size = file.stat().st_size / 1e6
                print(
                    f"| {facts:,} | {suffix} | {size:.0f} | {seconds:.1f} | {peak:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
