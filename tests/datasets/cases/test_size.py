import subprocess
import sys

import pytest

from tests.datasets.helpers import write

LOAD = """
import resource, sys, time
from tests.datasets.helpers import cases_in
count = len(cases_in(sys.argv[1]))
print(count, time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
TEXT = "please move some of my money to the savings account, number {0}"
FORMS = {
    "cases.jsonl": ("", '{{"id": {0}, "text": "' + TEXT + '", "intent": "intent_{1}"}}\n'),
    "cases.csv": ("id,text,intent\n", '{0},"' + TEXT + '",intent_{1}\n'),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KB only on Linux")
@pytest.mark.parametrize("name", FORMS)
def test_a_million_cases(tmp_path, pytestconfig, name):
    header, row = FORMS[name]
    path = write(tmp_path, name, header + "".join(row.format(n, n % 150) for n in range(10**6)))
    printed = subprocess.check_output([sys.executable, "-c", LOAD, path], cwd=pytestconfig.rootpath)
    count, cpu_s, peak_kb = map(float, printed.split())
    print(f"{name}: {cpu_s:.1f} s of CPU, {peak_kb / 1024:.0f} MB")
    assert count == 10**6
    assert peak_kb < 2**20
