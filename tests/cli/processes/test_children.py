import os
import subprocess
import sys

COMMAND = """
import multiprocessing, os
from privdrift.cli.processes.children import end_with_parent, starting_children

def work():
    end_with_parent()
    print(os.environ.get("PYTHONSAFEPATH"))

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=work)
    with starting_children():
        child.start()
    child.join()
    print(child.exitcode, os.environ.get("PYTHONSAFEPATH"))
"""


def test_a_users_modules_do_not_stand_in_for_the_standard_librarys(tmp_path):
    (script := tmp_path / "command.py").write_text(COMMAND)
    (own := tmp_path / "own").mkdir()
    for name in ("signal", "socket", "threading"):
        (own / f"{name}.py").write_text("raise SystemExit(9)")
    usual = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=own, env=usual, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("None\n0 None\n", "")
