"""Orders without end, for the stdin of the bundled load."""

import itertools
import json
import time

for number in itertools.count(1):
    order = {"id": number, "kind": "limit", "oms": number, "user": 1, "market": 1}
    order.update(buy=number % 2 == 0, price=100, quantity=1 + number % 3)
    print(json.dumps({"id": number, "method": "submit", "params": order}), flush=True)
    time.sleep(0.2)
