"""Draw docs/images/brain.png: the solver's peak strain for one generated impact."""

from pathlib import Path

import numpy as np

from headforge.reports.slices import slice_rows
from headforge.studies import brain
from headforge.studies.brain.scenes.impacts import Impact
from headforge.workflow import load_recipe

if __name__ == "__main__":
    recipe = load_recipe("brain", {"augment.peak_rad_s": [30, 30]})
    result = brain.Predictor().predict(Impact(recipe, 0, 0, None).spin_rad_s())
    volume, affine = result.grid.mesh.volume(result.peak_mps, outside=np.nan), result.grid.mesh.affine()
    picture = slice_rows({"": volume}, affine, 1.25 * result.mps95, "peak strain")
    (Path(__file__).parents[1] / "docs/images/brain.png").write_bytes(picture)
