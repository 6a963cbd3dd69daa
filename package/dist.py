"""Builds davit and packs it under the names that Pulumi and Terraform expect. `make dist` runs this."""

from __future__ import annotations

import argparse
import gzip
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from targets import ROOT, TARGETS, Target, output_of, target_named

TERRAFORM_MANIFEST = {"version": 1, "metadata": {"protocol_versions": ["6.0"]}}

Member = tuple[str, bytes, int]


def stripped(binary: Path) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "davit")
        subprocess.run(["strip", "-o", copy, binary.resolve()], check=True)
        return copy.read_bytes()


def buildable(names: list[str]) -> list[Target]:
    """The named targets, which must all have their tools. With no names, those that do."""
    targets = []
    for target in dict.fromkeys(map(target_named, names)) or TARGETS:
        if not (commands := target.lacks()):
            targets.append(target)
            continue
        advice = "".join(f"\n  {command}" for command in commands)
        if names:
            sys.exit(f"dist: to build for {target.name}, first run:{advice}")
        print(f"dist: {target.name} is left out. To build it, first run:{advice}", file=sys.stderr)
    return targets or sys.exit("dist: no target can be built")


class Packer:
    """Writes one version's files. They hold no times or owners, so the same binary gives the same checksums."""

    def __init__(self, folder: Path, version: str, compression: int) -> None:
        self.folder, self.version, self.compression = folder, version, compression
        self.terraform = f"terraform-provider-davit_{version}"
        self.patterns = [f"davit-v{version}-*", f"pulumi-resource-davit-v{version}-*", f"{self.terraform}_*"]

    def pack(self, binaries: dict[Target, bytes]) -> list[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        # An archive of an earlier build must not pass for one of this build.
        for stale in self._files(*self.patterns, "SHA256SUMS.sig"):
            stale.unlink()
        for target, binary in binaries.items():
            self._write_archives(target, binary)
        (self.folder / f"{self.terraform}_manifest.json").write_text(json.dumps(TERRAFORM_MANIFEST, indent=2) + "\n")
        self._write_checksums(f"{self.terraform}_SHA256SUMS", f"{self.terraform}_*")
        self._write_checksums("SHA256SUMS", *self.patterns)
        return self._files(*self.patterns, "SHA256SUMS")

    def _files(self, *patterns: str) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.folder.glob(pattern))

    def _write_archives(self, target: Target, binary: bytes) -> None:
        def program(name: str) -> Member:
            return name + target.suffix, binary, 0o755

        licence, release = ("LICENSE", (ROOT / "LICENSE").read_bytes(), 0o644), f"v{self.version}-{target.name}"
        if target.system == "windows":
            self._write_zip(f"davit-{release}.zip", program("davit"), licence)
        else:
            self._write_tar(f"davit-{release}.tar.gz", program("davit"), licence)
        self._write_tar(f"pulumi-resource-davit-{release}.tar.gz", program("pulumi-resource-davit"), licence)
        # A lock file holds a hash of all the files. With the binary alone, it equals that of `davit install-plugins`.
        provider = program(f"terraform-provider-davit_v{self.version}")
        self._write_zip(f"{self.terraform}_{target.system}_{target.arch}.zip", provider)

    def _write_tar(self, file_name: str, *members: Member) -> None:
        path = self.folder / file_name
        with gzip.GzipFile(path, "wb", self.compression, mtime=0) as file, tarfile.TarFile(None, "w", file) as archive:
            for name, content, mode in members:
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), mode
                archive.addfile(member, io.BytesIO(content))

    def _write_zip(self, file_name: str, *members: Member) -> None:
        with zipfile.ZipFile(self.folder / file_name, "w") as archive:
            for name, content, mode in members:
                member = zipfile.ZipInfo(name)
                member.external_attr = (0o100000 | mode) << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED, self.compression)

    def _write_checksums(self, name: str, *patterns: str) -> None:
        lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in self._files(*patterns)]
        (self.folder / name).write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="such as darwin-arm64 or host (default: all that can be built)")
    parser.add_argument("--profile", default="release", help="the Cargo profile")
    parser.add_argument("--binary", type=Path, help="pack this binary for this machine, and build nothing")
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--compression", type=int, choices=range(10), default=6)
    arguments = parser.parse_args()

    workspace = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version=1"))
    version = next(package["version"] for package in workspace["packages"] if package["name"] == "davit")
    if arguments.binary:
        binaries = {target_named("host"): stripped(arguments.binary)}
    else:
        folder = Path(workspace["target_directory"])
        binaries = {it: it.build(arguments.profile, folder).read_bytes() for it in buildable(arguments.targets)}
    print(*Packer(arguments.output, version, arguments.compression).pack(binaries), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"dist: {error}")
