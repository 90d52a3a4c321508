"""Ctrl-C is heard in the middle of a long call, and the next call works."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys, threading, time
import numpy as np
import opalg as oa

def is_running(name):
    frames = sys._current_frames()
    del frames[threading.main_thread().ident]
    return any(own.f_code.co_name == name for own in frames.values())

def interrupt_within(name):
    while True:
        time.sleep(0.01)
        if is_running(name):
            return os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt_within, args=[{within!r}], daemon=True).start()
rng = np.random.default_rng(0)
try:
    {call}
except KeyboardInterrupt:
    print("is running" if is_running({within!r}) else "has stopped")
print(round(oa.norm(oa.volterra(1, oa.L2(0, 1))) * np.pi, 9))
"""
CLOUD = "oa.Points(rng.random(600_000))"  # minutes of work


@pytest.mark.parametrize(
    ("call", "within", "work"),
    [
        ("oa.eig(oa.matrix(rng.normal(size=(1500, 1500))), 999)", "eig", "is running"),
        (f"oa.norm(oa.integral(np.hypot, {CLOUD}) @ 1)", "add_up", "has stopped"),
    ],
    ids=["LAPACK", "compiled sums"],
)
def test_ctrl_c(call, within, work):
    script = SCRIPT.format(call=call, within=within)
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (run.returncode, run.stdout) == (0, f"{work}\n2.0\n"), run.stderr


def test_ctrl_c_ends_a_script_while_lapack_runs():
    call = "oa.eig(oa.matrix(rng.normal(size=(7000, 7000))), 3000)"  # minutes of work
    script = SCRIPT.format(call=call, within="eig").replace("KeyboardInterrupt", "()")
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert run.returncode == -signal.SIGINT, run.stderr
