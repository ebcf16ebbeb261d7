"""What the host must offer, and running its programs."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring.errors import SindError

CHECKOUT = Path(__file__).resolve().parents[2]
GUEST_FILES = Path(__file__).resolve().parent / "guest"


@dataclass(frozen=True)
class Architecture:
    debian: str
    qemu_package: str
    machine: str
    console: str
    # A plain one, because QEMU is slow at emulating the newer vector instructions.
    emulated_cpu: str


_ARCHITECTURES = {
    "x86_64": Architecture("amd64", "qemu-system-x86", "q35", "ttyS0", "Nehalem"),
    "aarch64": Architecture("arm64", "qemu-system-arm", "virt", "ttyAMA0", "cortex-a72"),
}


def architecture() -> Architecture:
    if platform.system() != "Linux" or platform.machine() not in _ARCHITECTURES:
        raise SindError("the virtual machine needs a Linux host on x86_64 or aarch64", "run it on one")
    return _ARCHITECTURES[platform.machine()]


def program(name: str, package: str) -> str:
    found = shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if not found:
        raise SindError(f"{name} is missing", f"install the package {package}")
    return found


def qemu() -> str:
    return program(f"qemu-system-{platform.machine()}", architecture().qemu_package)


def say(message: str) -> None:
    print(f"test-vm: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """The command's output. What it says on stderr is shown as it comes."""
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.PIPE, text=True, check=False
    )
    if result.returncode:
        sys.stderr.write(result.stdout)
        raise SindError(f"{' '.join(map(str, command[:4]))} ended with {result.returncode}", "see above")
    return result.stdout
