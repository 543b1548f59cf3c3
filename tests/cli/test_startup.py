import subprocess
import sys


def test_plain_options_do_not_load_pydantic(tmp_path):
    code = """
import sys
from prequent_cli.main import app
try:
    app(["scores", "--db", sys.argv[1], "--format", "csv"])
finally:
    print("pydantic" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "none.db"], capture_output=True)
    assert b"There is no store" in done.stderr
    assert done.stdout.strip() == b"False"
