"""Running other programs, and measuring how soon a call answers a signal."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
from itertools import pairwise

# The environment need not be activated, so its cmake and ninja may not be on the path.
TOOLS = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]


def run(*command, cwd=None, **variables):
    """The output of a command that must succeed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"PATH": TOOLS} | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(script, **variables):
    return run(sys.executable, "-c", script, **variables)


def longest_deaf_spell(call, seconds=0.7):
    """The longest that Ctrl-C would wait in the first `seconds` of a call, which is then stopped.

    Times are this thread's CPU time, so a busy machine changes nothing.
    """
    heard = [time.thread_time()]

    def handler(*_):
        heard.append(time.thread_time())
        if heard[-1] - heard[0] > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        call()
    except KeyboardInterrupt:
        heard.append(time.thread_time())
    else:
        raise AssertionError("the call ended by itself, or swallowed the interrupt")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    return max(later - earlier for earlier, later in pairwise(heard))
