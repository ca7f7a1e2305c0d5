"""This process's place among those that `torchrun` started. Other launchers set RANK too."""

import os

_GIVEN = os.environ if "TORCHELASTIC_RUN_ID" in os.environ else {"RANK": "0", "WORLD_SIZE": "1"}
RANK, RANKS = int(_GIVEN["RANK"]), int(_GIVEN["WORLD_SIZE"])
