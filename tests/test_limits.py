import json
import os
import re
import subprocess
import sys
from pathlib import Path


def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(folder):
    script, one_thread = (
        Path(__file__).with_name("past_limits.py"),
        {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, env=os.environ | one_thread)
    assert result.returncode == 0, result.stderr
    messages = json.loads(result.stdout)
    assert len(messages) > 20
    assert {name: text for name, text in messages.items() if not re.search(r"(of|to|over|than) \d", text)} == {}
