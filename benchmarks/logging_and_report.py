"""How long a run's TensorBoard board takes to write, and then its report.

python benchmarks/logging_and_report.py DATA OUT [PROBE]
"""

import sys
import time
from unittest.mock import patch

import tfblm
from tfblm.blm import study


def timed(work):
    def call(*arguments):
        start = time.perf_counter()
        work(*arguments)
        print(f"{work.__name__}: {time.perf_counter() - start:.2f} s")

    return call


if __name__ == "__main__":
    data, out, probe = [*sys.argv[1:], "dual-vae"][:3]
    with patch.object(study, "log_run", timed(study.log_run)):
        tfblm.run(data, probe=probe, layer=-1, pooling="cls", runs=2, epochs=3, out=out)
    timed(tfblm.write_report)(out)
