"""Booting the guest, which has no network: a tar file goes in as a disk, text comes out on a port."""

import os
import platform
import select
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from scripts.vm import host
from scripts.vm.disk import Disk
from sind_monitoring.errors import SindError

# A login prompt would take the console from the log.
# On a busy host the kernel would give up its clock, and it has hung under TCG while patching itself for that.
_KERNEL_OPTIONS = "panic=-1 mitigations=off systemd.getty_auto=no tsc=nowatchdog"
_ATTEMPTS = 3
_SILENT_SECONDS = 120


@dataclass(frozen=True)
class Machine:
    """`minutes` is how long one boot may last."""

    disk: Disk
    accelerator: str
    cpus: int
    memory_mib: int
    minutes: float

    @property
    def console_log(self) -> Path:
        return self.disk.folder.parent / "console.log"

    def boot(self, payload: Path, keep_changes: bool, images: Path | None = None) -> int:
        """Run the payload's `main`, pass its output on, and return its exit status."""
        status = payload.with_suffix(".status")
        command = [*self._command(payload, status), *(() if keep_changes else ("-snapshot",))]
        if images:
            command += ["-drive", f"if=virtio,format=raw,readonly=on,file={_option(images)}"]
        for attempt in range(1, _ATTEMPTS + 1):
            if self._run(command):
                break
            host.say(f"the guest's kernel hung while it booted (attempt {attempt} of {_ATTEMPTS})")
        reported = status.read_text().strip() if status.exists() else ""
        if not reported.isdigit():
            raise SindError("the guest stopped without a result", f"read {self.console_log}")
        return int(reported)

    def _run(self, command: list[str]) -> bool:
        """False if the kernel hung before it reached systemd, as it now and then does on emulated CPUs."""
        deadline = time.monotonic() + self.minutes * 60
        self.console_log.write_bytes(b"")
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
            assert qemu.stdout
            try:
                while time.monotonic() < deadline:
                    if select.select([qemu.stdout], [], [], 1)[0]:
                        if not (chunk := os.read(qemu.stdout.fileno(), 65536)):
                            return True
                        sys.stdout.buffer.write(chunk)
                        sys.stdout.buffer.flush()
                    elif self._hangs():
                        return False
            finally:
                qemu.terminate()
        raise SindError(
            f"the guest still ran after {self.minutes:g} minutes",
            f"read {self.console_log}, or raise --timeout",
        )

    def _hangs(self) -> bool:
        silent = time.time() - self.console_log.stat().st_mtime > _SILENT_SECONDS
        return silent and b"systemd[1]" not in self.console_log.read_bytes()

    def _command(self, payload: Path, status: Path) -> list[str]:
        console = host.architecture().console
        return [
            *_qemu(self.accelerator),
            *("-smp", str(self.cpus), "-m", str(self.memory_mib), "-no-reboot"),
            *("-kernel", str(self.disk.kernel), "-initrd", str(self.disk.initrd)),
            *("-append", f"root=/dev/vda rw console={console} {_KERNEL_OPTIONS}"),
            *("-drive", f"if=virtio,format=raw,cache=unsafe,file={_option(self.disk.image)}"),
            *("-drive", f"if=virtio,format=raw,readonly=on,file={_option(payload)}"),
            *("-chardev", f"file,id=console,path={_option(self.console_log)}", "-serial", "chardev:console"),
            *("-device", "virtio-rng-pci", "-device", "virtio-serial-pci"),
            *("-chardev", "file,id=output,path=/dev/stdout"),
            *("-device", "virtserialport,chardev=output,name=output"),
            *("-chardev", f"file,id=status,path={_option(status)}"),
            *("-device", "virtserialport,chardev=status,name=status"),
        ]


def best_accelerator(disk: Disk) -> str:
    """KVM if it gets the guest's kernel as far as missing its root; having /dev/kvm is not enough."""
    if platform.machine() == "x86_64" and not {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()):
        return "tcg"
    command = [*_qemu("kvm"), "-m", "512", "-no-reboot", "-kernel", str(disk.kernel), "-append", "panic=-1"]
    try:
        trial = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False
        )
    except subprocess.TimeoutExpired:
        return "tcg"
    return "tcg" if trial.returncode else "kvm"


def _qemu(accelerator: str) -> list[str]:
    architecture = host.architecture()
    return [
        host.qemu(),
        *("-nodefaults", "-display", "none", "-nic", "none", "-machine", architecture.machine),
        *("-accel", accelerator, "-cpu", "host" if accelerator == "kvm" else architecture.emulated_cpu),
    ]


def _option(path: Path) -> str:
    return str(path).replace(",", ",,")
