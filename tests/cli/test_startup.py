import subprocess
import sys


def test_plain_options_do_not_load_pydantic(tmp_path):
    code = """
import sys
from prequent_cli.application import app
try:
    app(["scores", "--db", sys.argv[1], "--format", "csv", "--model", "a"])
finally:
    print("pydantic" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "none.db"], capture_output=True)
    assert b"There is no store" in done.stderr
    assert done.stdout.strip() == b"False"


def test_a_command_run_from_its_own_part_has_the_same_help(prequent):
    code = "from prequent_cli.main import main; main()"
    alone = subprocess.check_output([sys.executable, "-c", code, "scores", "--help"], text=True)
    assert "--baseline" in alone
    assert alone.partition("[OPTIONS]")[2].split() == (
        prequent("scores", "--help").stdout.partition("[OPTIONS]")[2].split()
    )
