"""What `make` runs to fill .venv: the versions in constraints.txt where they exist, else what requirements.txt allows.

Its argument is `.` or `.[extras]`. Any Python 3.6 can read this file, and so learn that it is too old.
"""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

OLDEST_PYTHON = (3, 11)
VENV = Path(".venv")
PYTHON = str(VENV / "bin" / "python")
ANOTHER_PYTHON = "as in `make run PYTHON=python3.12`"


def main(target: str) -> None:
    installed = {path.name.partition("-")[0] for path in VENV.glob("lib/*/site-packages/*.dist-info")}
    if installed - {"pip", "setuptools"}:
        install(target)
        return
    if sys.version_info < OLDEST_PYTHON:
        wanted, found = ".".join(map(str, OLDEST_PYTHON)), platform.python_version()
        sys.exit(f"selfdebias needs Python {wanted} or later, and this is {found}. Name another, {ANOTHER_PYTHON}.")
    try:
        if subprocess.run([sys.executable, "-m", "venv", "--clear", str(VENV)]).returncode:
            sys.exit("This Python cannot make an environment. On Debian or Ubuntu, install python3-venv.")
        install(target)
    except BaseException:
        # An environment keeps the Python that made it, so the next try could not use another.
        shutil.rmtree(VENV, ignore_errors=True)
        raise


def install(target: str) -> None:
    """Gives up only the pins that pip names as its obstacle."""
    pins = re.findall(r"^[\w.-]+==\S+", Path("constraints.txt").read_text(encoding="utf-8"), re.MULTILINE)
    print("Installing into .venv, which can take some minutes.", flush=True)
    while True:
        failure = pip_install(target, *pins)
        if not failure:
            return
        # Without its index, pip finds no version of anything.
        if "after connection broken" in failure:
            sys.exit(f"{failure}\npip could not reach its package index. Check the connection, and try again.")
        unmet = [pin for pin in pins if f"(constraint) {pin}" in failure]
        if not unmet:
            sys.exit(explain(failure))
        print(f"The tested {', '.join(unmet)} cannot be installed here. Looking for another version.", flush=True)
        pins = [pin for pin in pins if pin not in unmet]


def pip_install(target: str, *pins: str) -> str:
    """All that pip said if it failed, and nothing if it did not."""
    with TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins), encoding="utf-8")
        # In the default editable mode, a clone named selfdebias hides the package from scripts that lie beside it.
        editable = ["--config-settings", "editable_mode=compat", "--editable", target]
        command = [PYTHON, "-m", "pip", "install", "--prefer-binary", "--constraint", str(constraints), *editable]
        pip = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return (pip.stdout.decode(errors="replace") or "pip was ended.") if pip.returncode else ""


def explain(failure: str) -> str:
    lacking = re.search(r"No matching distribution found for (\S+)|depends on (torch\b\S*)", failure)
    if not lacking:
        return f"{failure}\nThe install failed, for the reason that pip gives above."
    python = subprocess.check_output([PYTHON, "--version"]).decode().strip()
    system = (platform.system(), platform.machine())
    advice = f"Another Python may have one, {ANOTHER_PYTHON}."
    if system == ("Darwin", "x86_64"):
        advice = "PyTorch no longer supports Intel Macs. On Apple silicon, use an arm64 Python."
    return f"pip finds no {lacking[1] or lacking[2]} for {python} on {' '.join(system)}. {advice}"


if __name__ == "__main__":
    main(sys.argv[1])
