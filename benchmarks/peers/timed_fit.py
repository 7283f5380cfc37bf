"""Time a fit and its abilities under any version of irtstan: timed_fit.py RESPONSES.csv OPTIONS

OPTIONS is the JSON of `fit`'s keywords. Reading the file and loading the code are off the clock.
"""

import json
import os
import sys
import warnings

import irtstan

warnings.simplefilter("ignore")
responses, options = irtstan.read_responses(sys.argv[1]), json.loads(sys.argv[2])
for persons in (100, 3000):
    exam = irtstan.simulate(items=10, persons=persons, seed=0)
    irtstan.fit(exam, **options | {"draws": 20}).abilities()
start = sum(os.times()[:4])
fit = irtstan.fit(responses, **options)
fit.abilities()
found = {"seconds": sum(os.times()[:4]) - start, "converged": fit.converged}
found["ess_per_second"] = (
    fit.summary().query("item != '(prior)'")["ess_bulk"].min() / fit.cpu_seconds
)
print(json.dumps(found | {"stand_in": fit.run.get("stand_in"), "phases": fit.run["seconds"]}))
