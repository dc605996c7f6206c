"""Faults that no request can cause, put into a test's own workers in place of their mining."""

import os
import sys
import textwrap

# Computes for longer than a stopped worker is given, and lets no other thread run meanwhile.
DEAF = """
usual = sys.getswitchinterval()
sys.setswitchinterval(100)
time.sleep(0.1)
end = time.monotonic() + 14
while time.monotonic() < end:
    pass
sys.setswitchinterval(usual)
"""

# Takes memory that no estimate knows of.
LEAKING = """
taken = []
while len(taken) < 500:
    job.cancel.check()
    taken.append(b"x" * 2**20)
    time.sleep(0.005)
"""

_SITE = """
import sys, time

def on_import(event, arguments):
    # Importing the task here would load the kernels into every process, Ray's own too.
    if event == "import" and "cotally_server.mining.frequent" in sys.modules and not done:
        task = getattr(sys.modules["cotally_server.mining.frequent"], "FindItemsets", None)
        if task:
            done.append(task.run)
            task.run = run

def run(task, job):
{fault}
    return done[0](task, job)

done = []
sys.addaudithook(on_import)
"""


def patched(folder, fault):
    """A PYTHONPATH under which each run of a search for itemsets begins with the fault."""
    site = _SITE.format(fault=textwrap.indent(fault, "    "))
    (folder / "sitecustomize.py").write_text(site)
    return os.pathsep.join([str(folder), *sys.path])
