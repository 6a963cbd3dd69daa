"""The platforms that davit is released for, and how each is built."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CARGO = shlex.split(os.environ.get("CARGO", "cargo"))
MACOS_STUBS = ROOT / "package/macos"
MACHINES = {"x86_64": "amd64", "aarch64": "arm64"}


def output_of(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def macos_link_flags() -> list[str]:
    """Zig 0.15's own linker crashes on davit, so Rust's LLD links it, against Zig's description of the C library."""
    found = re.search(r'lib_dir"?\s*[=:]\s*"(.*)"', output_of("zig", "env"))
    libraries = [MACOS_STUBS, Path(found[1] if found else sys.exit("`zig env` names no lib_dir"), "libc/darwin")]
    # 13.0 is the oldest version that Zig compiles for.
    arguments = ["-platform_version", "macos", "13.0", "13.0", "-dead_strip_dylibs"]
    return [
        *("-Clinker=rust-lld", "-Clinker-flavor=ld64.lld", f"-Lframework={MACOS_STUBS}"),
        *(f"-Lnative={folder}" for folder in libraries),
        *(f"-Clink-arg={argument}" for argument in arguments),
    ]


@dataclass(frozen=True)
class Target:
    """`system` and `arch` are spelt as the engines spell them."""

    system: str
    arch: str
    triple: str

    @property
    def name(self) -> str:
        return f"{self.system}-{self.arch}"

    @property
    def suffix(self) -> str:
        return ".exe" if self.system == "windows" else ""

    @property
    def needs_zig(self) -> bool:
        """Zig compiles the C code, except where MinGW does for Windows, or Apple's tools on a Mac."""
        return self.system == "linux" or (self.system == "darwin" and sys.platform != "darwin")

    def lacks(self) -> list[str]:
        """The commands that install what a build needs and does not find."""
        commands = []
        if not Path(output_of("rustc", "--print=target-libdir", f"--target={self.triple}")).is_dir():
            commands.append(f"rustup target add {self.triple}")
        if self.needs_zig and not (shutil.which("zig") and shutil.which("cargo-zigbuild")):
            commands.append("sdk-tests/setup cross")
        if self.system == "windows" and not shutil.which("x86_64-w64-mingw32-gcc"):
            commands.append("apt-get install gcc-mingw-w64-x86-64-win32    # or: brew install mingw-w64")
        return commands

    def build(self, profile: str, target_folder: Path) -> Path:
        command = ["cargo-zigbuild"] if self.needs_zig else [*CARGO]
        command += ["rustc", "--locked", "--package=davit", "--bin=davit", f"--profile={profile}"]
        command += [f"--target={self.triple}"]
        env = dict(os.environ)
        if self.needs_zig and self.system == "darwin":
            env["CC_SHELL_ESCAPED_FLAGS"] = "1"
            env[f"CFLAGS_{self.triple.replace('-', '_')}"] = shlex.quote(f"-I{MACOS_STUBS / 'include'}")
            command += ["--", *macos_link_flags()]
        subprocess.run(command, cwd=ROOT, env=env, check=True)
        return target_folder / self.triple / ("debug" if profile == "dev" else profile) / f"davit{self.suffix}"


TARGETS = [
    Target("linux", "amd64", "x86_64-unknown-linux-musl"),
    Target("linux", "arm64", "aarch64-unknown-linux-musl"),
    Target("darwin", "amd64", "x86_64-apple-darwin"),
    Target("darwin", "arm64", "aarch64-apple-darwin"),
    Target("windows", "amd64", "x86_64-pc-windows-gnu"),
]


def target_named(name: str) -> Target:
    """`host` stands for this machine, and a processor alone for Linux."""
    if name == "host":
        machine = platform.machine().lower()
        name = f"{platform.system().lower()}-{MACHINES.get(machine, machine)}"
    for target in TARGETS:
        if target.name in (name, f"linux-{name}"):
            return target
    sys.exit(f"{name} is no target. There are {', '.join(target.name for target in TARGETS)} and host.")
