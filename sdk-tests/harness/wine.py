"""Runs a Windows program under Wine, in a prefix of its own."""

import os
import shlex
import subprocess
from pathlib import Path

# Rust's standard library gets its random bytes from this function, which Wine 8.0 lacks.
PROCESS_PRNG = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) { return RtlGenRandom(bytes, count); }
"""


class Wine:
    def __init__(self, folder: Path) -> None:
        # Without the overrides, Wine would offer to download Mono and Gecko.
        self.variables = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        }
        (folder / "prefix").mkdir()
        # Wine's services start here, so that they hold no later command's output open.
        self._run("wineserver", "--persistent")
        self._run("wine", "wineboot", "--init")
        library = folder / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            command = ["x86_64-w64-mingw32-gcc", "-shared", "-xc", "-", "-o", str(library)]
            subprocess.run(command, input=PROCESS_PRNG, text=True, check=True)

    def wrap(self, program: Path, script: Path) -> Path:
        """Writes a script that a Linux program can start in place of `program`."""
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        script.unlink(missing_ok=True)
        script.write_text(f'#!/bin/sh\nexec env {shlex.join([*variables, "wine", str(program)])} "$@"\n')
        script.chmod(0o755)
        return script

    def stop(self) -> None:
        """Ends the programs of this prefix, and no others."""
        self._run("wineserver", "--kill")

    def _run(self, *command: str) -> None:
        env = os.environ | self.variables
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def on_drive(path: Path) -> str:
    """The path as a Windows user would write it."""
    return "Z:" + str(path).replace("/", "\\")
