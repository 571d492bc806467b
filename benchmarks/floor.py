"""The library calls that pinning the large suite cannot do without, on one core, with none of evalpin's checks."""

import gc
import json
import random
import time
from hashlib import sha256

from inputs import SUITES, case
from jiter import from_json

from evalpin.files.json_text import canonical

shape, rng = SUITES["large"], random.Random(0)
lines = [json.dumps(case(number, shape, rng)).encode() for number in range(shape.cases)]
gc.disable()
started = time.process_time()
for line in lines:
    row = from_json(line, catch_duplicate_keys=True, cache_mode="keys")
    for fields in (("input",), ("expectation", "checks"), ("tags", "trace_id")):
        sha256(canonical({field: row[field] for field in fields}).encode()).hexdigest()
print(f"{time.process_time() - started:.2f} CPU seconds")
