"""The real command line, with a model that has never seen the log's project.

    python benchmarks/held_out.py MODELS LOG ARGS...

MODELS is the folder that `recall.py --models` fills. ARGS are those of `offcut`.
"""

import json
import sys
from pathlib import Path

from offcut.delivery._analysis.model import Model
from offcut.delivery._views import log as log_views
from offcut.host._cli.launcher import main

models, log = map(Path, sys.argv[1:3])
model_file = json.loads((models / "index.json").read_text())[str(log.resolve())]
log_views.shipped_model = lambda: Model(json.loads((models / model_file).read_text()))
sys.argv[:3] = ["offcut"]
main()
