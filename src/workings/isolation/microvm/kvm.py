"""Chooses between KVM and emulation. Nested in another machine, /dev/kvm can open and yet boot nothing."""

import contextlib
import os
import subprocess
from pathlib import Path

from workings.errors import ConfigError, IsolationError
from workings.isolation.microvm.qemu import (
    BOOT_ID,
    EMULATION,
    KVM,
    KVM_DEVICE,
    BootFiles,
    Machine,
    process_options,
)
from workings.isolation.piped import last_lines

_PATIENCE = 15
"""Seconds. A KVM that takes longer to reach the first program is slower than emulation."""


def check_setting(setting: str) -> None:
    if setting not in ("auto", KVM, EMULATION):
        raise ConfigError(
            f"microvm_accelerator cannot be {setting!r}. Choose from: auto, {KVM}, {EMULATION}."
        )


def choose_accelerator(setting: str, files: BootFiles, notes: Path) -> str:
    if setting == EMULATION:
        return EMULATION
    fault = kvm_fault(files, notes)
    if fault and setting == KVM:
        raise IsolationError(f"microvm_accelerator or weakest_isolation asks for KVM, but {fault}")
    return EMULATION if fault else KVM


def kvm_fault(files: BootFiles, notes: Path) -> str:
    """Empty if KVM works. A machine that hung is remembered until the host restarts, or the next `prepare`."""
    if not os.path.exists(KVM_DEVICE):
        return f"there is no {KVM_DEVICE}"
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return f"this user may not open {KVM_DEVICE}; join its group"
    device = os.stat(KVM_DEVICE)
    if os.geteuid() == 0 and not device.st_mode & (0o022 if device.st_gid else 0o002):
        return f"only root may open {KVM_DEVICE}, and QEMU does not run as root; give it to the group kvm"
    hung = notes / f"kvm-hung-{BOOT_ID.read_text().strip()}"
    if not hung.exists():
        command = Machine(KVM, 256, 1).command(files, boot="workings.probe")
        with contextlib.suppress(subprocess.TimeoutExpired):
            options = process_options(*files)
            said = subprocess.run(
                command, input=b"", capture_output=True, timeout=_PATIENCE, **options
            ).stderr
            return "" if b"workings-booted" in said else f"no machine boots with it: {last_lines(said)}"
        with contextlib.suppress(OSError):
            notes.mkdir(exist_ok=True)
            hung.touch()
    return f"a machine did not boot with it in {_PATIENCE} s"
