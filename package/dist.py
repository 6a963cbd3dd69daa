"""Builds davit for Linux and packs it under the names that Pulumi and Terraform expect. `make dist` runs this."""

from __future__ import annotations

import argparse
import gzip
import hashlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CARGO = shlex.split(os.environ.get("CARGO", "cargo"))
TERRAFORM_MANIFEST = {"version": 1, "metadata": {"protocol_versions": ["6.0"]}}


def output_of(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


@dataclass(frozen=True)
class Target:
    """A processor, as the engines, the compilers and an ELF header name it."""

    name: str
    machine: str
    elf_machine: int

    @property
    def triple(self) -> str:
        return f"{self.machine}-unknown-linux-gnu"

    @property
    def is_host(self) -> bool:
        return (os.uname().sysname, os.uname().machine) == ("Linux", self.machine)

    def tool(self, name: str) -> str:
        return name if self.is_host else f"{self.machine}-linux-gnu-{name}"

    def lacks(self) -> list[str]:
        """The commands that install what a cross build needs and does not find."""
        if self.is_host:
            return []
        commands = []
        if not Path(output_of("rustc", "--print=target-libdir", f"--target={self.triple}")).is_dir():
            commands.append(f"rustup target add {self.triple}")
        if not shutil.which(self.tool("gcc")):
            commands.append(
                f"apt-get install gcc-{self.machine.replace('_', '-')}-linux-gnu libc6-dev-{self.name}-cross"
            )
        return commands

    def build(self, target_folder: Path) -> Path:
        command, env = [*CARGO, "build", "--release", "--locked", "--package=davit"], dict(os.environ)
        if not self.is_host:
            command.append(f"--target={self.triple}")
            env.setdefault(f"CARGO_TARGET_{self.triple.upper().replace('-', '_')}_LINKER", self.tool("gcc"))
            target_folder /= self.triple
        subprocess.run(command, cwd=ROOT, env=env, check=True)
        return target_folder / "release/davit"

    def stripped(self, binary: Path) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "davit")
            subprocess.run([self.tool("strip"), "-o", copy, binary.resolve()], check=True)
            return copy.read_bytes()


TARGETS = [Target("amd64", "x86_64", 62), Target("arm64", "aarch64", 183)]


def target_named(name: str) -> Target:
    for target in TARGETS:
        if name in (target.name, target.triple) or (name == "host" and target.is_host):
            return target
    sys.exit(f"dist: cannot build for {name}. The targets are amd64, arm64 and, on Linux, host.")


def target_of(binary: Path) -> Target:
    with binary.open("rb") as file:
        header = file.read(20)
    for target in TARGETS:
        if header.startswith(b"\x7fELF") and int.from_bytes(header[18:], "little") == target.elf_machine:
            return target
    sys.exit(f"dist: {binary} is not a Linux program for amd64 or arm64")


def buildable(names: list[str]) -> list[Target]:
    """The named targets, which must all have their tools. With no names, those that do."""
    targets = []
    for target in dict.fromkeys(map(target_named, names)) or TARGETS:
        if not (commands := target.lacks()):
            targets.append(target)
            continue
        advice = "".join(f"\n  {command}" for command in commands)
        if names:
            sys.exit(f"dist: to build for {target.name}, first run (on Debian or Ubuntu):{advice}")
        print(
            f"dist: {target.name} is left out. To build it, first run (on Debian or Ubuntu):{advice}", file=sys.stderr
        )
    return targets or sys.exit("dist: no target can be built")


class Packer:
    """Writes one version's files. They hold no times or owners, so the same binary gives the same checksums."""

    def __init__(self, folder: Path, version: str, compression: int) -> None:
        self.folder, self.version, self.compression = folder, version, compression
        self.terraform = f"terraform-provider-davit_{version}"
        self.patterns = [
            f"davit-v{version}-linux-*",
            f"pulumi-resource-davit-v{version}-linux-*",
            f"{self.terraform}_*",
        ]

    def pack(self, binaries: dict[Target, bytes]) -> list[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        # An archive of an earlier build must not pass for one of this build.
        for stale in self._files(*self.patterns):
            stale.unlink()
        for target, binary in binaries.items():
            self._write_tar("davit", target, binary)
            self._write_tar("pulumi-resource-davit", target, binary)
            self._write_zip(target, binary)
        (self.folder / f"{self.terraform}_manifest.json").write_text(json.dumps(TERRAFORM_MANIFEST, indent=2) + "\n")
        self._write_checksums(f"{self.terraform}_SHA256SUMS", f"{self.terraform}_*")
        self._write_checksums("SHA256SUMS", *self.patterns)
        return self._files(*self.patterns, "SHA256SUMS")

    def _files(self, *patterns: str) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.folder.glob(pattern))

    def _write_tar(self, program: str, target: Target, binary: bytes) -> None:
        path = self.folder / f"{program}-v{self.version}-linux-{target.name}.tar.gz"
        members = [(program, binary, 0o755), ("LICENSE", (ROOT / "LICENSE").read_bytes(), 0o644)]
        with gzip.GzipFile(path, "wb", self.compression, mtime=0) as file, tarfile.TarFile(None, "w", file) as archive:
            for name, content, mode in members:
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), mode
                archive.addfile(member, io.BytesIO(content))

    def _write_zip(self, target: Target, binary: bytes) -> None:
        # A lock file holds a hash of all the files. With the binary alone, it equals that of `davit install-plugins`.
        member = zipfile.ZipInfo(f"terraform-provider-davit_v{self.version}")
        member.external_attr = 0o100755 << 16
        with zipfile.ZipFile(self.folder / f"{self.terraform}_linux_{target.name}.zip", "w") as archive:
            archive.writestr(member, binary, zipfile.ZIP_DEFLATED, self.compression)

    def _write_checksums(self, name: str, *patterns: str) -> None:
        lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in self._files(*patterns)]
        (self.folder / name).write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="amd64, arm64 or host (default: each whose tools are installed)")
    parser.add_argument("--binary", type=Path, help="pack this binary, and build nothing")
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--compression", type=int, choices=range(10), default=6)
    arguments = parser.parse_args()

    workspace = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version=1"))
    version = next(package["version"] for package in workspace["packages"] if package["name"] == "davit")
    if arguments.binary:
        binaries = {target_of(arguments.binary): arguments.binary}
    else:
        binaries = {
            target: target.build(Path(workspace["target_directory"])) for target in buildable(arguments.targets)
        }
    packer = Packer(arguments.output, version, arguments.compression)
    print(*packer.pack({target: target.stripped(binary) for target, binary in binaries.items()}), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"dist: {error}")
