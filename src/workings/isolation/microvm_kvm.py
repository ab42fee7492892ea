"""Chooses between KVM and emulation. Nested in another machine, /dev/kvm can open and yet boot nothing."""

import contextlib
import os
import subprocess

from workings.errors import ConfigError, IsolationError
from workings.isolation.microvm_image import Image
from workings.isolation.microvm_qemu import EMULATION, KVM, KVM_DEVICE, Machine, process_options
from workings.isolation.microvm_states import BOOT_ID
from workings.isolation.piped import last_lines

_PATIENCE = 15
"""Seconds. A KVM that takes longer to reach the first program is slower than emulation."""


def check_setting(setting: str) -> None:
    if setting not in ("auto", KVM, EMULATION):
        raise ConfigError(
            f"microvm_accelerator cannot be {setting!r}. Choose from: auto, {KVM}, {EMULATION}."
        )


def choose_accelerator(setting: str, image: Image) -> str:
    if setting == EMULATION:
        return EMULATION
    fault = kvm_fault(image)
    if fault and setting == KVM:
        raise IsolationError(f"the setting microvm_accelerator asks for KVM, but {fault}")
    return EMULATION if fault else KVM


def kvm_fault(image: Image) -> str:
    """Empty if KVM works. A machine that hung is remembered until the host restarts, or the next `prepare`."""
    if not os.path.exists(KVM_DEVICE):
        return f"there is no {KVM_DEVICE}"
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return f"this user may not open {KVM_DEVICE}; join its group"
    hung = image.states / f"kvm-hung-{BOOT_ID.read_text().strip()}"
    if not hung.exists():
        command = Machine(KVM, 256, 1).command(image.files, boot="workings.probe")
        with contextlib.suppress(subprocess.TimeoutExpired):
            options = process_options(*image.files)
            said = subprocess.run(
                command, input=b"", capture_output=True, timeout=_PATIENCE, **options
            ).stderr
            return "" if b"workings-booted" in said else f"no machine boots with it: {last_lines(said)}"
        with contextlib.suppress(OSError):
            image.states.mkdir(exist_ok=True)
            hung.touch()
    return f"a machine did not boot with it in {_PATIENCE} s"
