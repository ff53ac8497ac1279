"""Run it with the package installed, or after `gpubuild build` with PYTHONPATH=build/release."""

import example
import numpy as np

unit, length = example.normalize(np.array([3, 4], np.float32))
print(length, unit)
