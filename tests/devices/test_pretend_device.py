import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT


def test_every_model_trains_and_ranks_on_a_second_device():
    checks = Path(__file__).with_name("on_pretend_device.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(checks)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
