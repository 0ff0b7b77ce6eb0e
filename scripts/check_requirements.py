"""Check that both requirement files resolve, from the package index, on each kind of machine.

Nothing is installed. On Linux the index's torch is the CUDA build, whose pins must agree with ours.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = ("requirements.txt", "requirements-dev.txt")
PLATFORMS = ("x86_64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc")
#: The oldest and the newest Python that the README names.
PYTHONS = ("3.11", "3.14")


def resolution_error(file: str, platform: str, python: str) -> str:
    """Return why the file cannot be installed there, or "" if it can."""
    target = ["--python-platform", platform, "--python-version", python, "--no-python-downloads"]
    wheels = ["--only-binary", ":all:", "--no-binary", "kgc-explorer"]
    command = [sys.executable, "-m", "uv", "pip", "compile", file, *target, *wheels]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if result.returncode:
        return result.stderr
    if "linux" in platform and "\nnvidia-" not in result.stdout:
        return "The index gave a torch without CUDA, so the CUDA build was not checked."
    return ""


def main() -> int:
    cases = list(product(FILES, PLATFORMS, PYTHONS))
    with ThreadPoolExecutor(4) as threads:
        errors = list(threads.map(lambda case: resolution_error(*case), cases))
    for (file, platform, python), error in zip(cases, errors, strict=True):
        print(f"{file} on {platform}, Python {python}: {error or 'resolves'}")
    return 1 if any(errors) else 0


if __name__ == "__main__":
    sys.exit(main())
