# Every asset, embedded or your own. `heads=NAME` in a recipe picks an entry by its name.
# A relative path starts at this file's folder; an embedded asset's starts at the package.

embedded:
  path: assets/data/heads.npz
  embedded: true
  source: MakeHuman base mesh, targets and face units, as shipped in the anny 0.6.2 wheel; derived by scripts/build_heads.py
  licence: CC0-1.0
  credit: The MakeHuman community; face units by Mika Suominen; packaged by NAVER's Anny
  sha256: db6282827bb4642b5185cc12db55cdd8d58625c7014eb23ec36f6f34bbd55bfa
  units: mm
  axes: +Z up, +Y face

anatomy:
  path: assets/data/anatomy.npz
  embedded: true
  source: The ICBM 152 nonlinear symmetric 2009a grey and white matter maps, as shipped in the nilearn 0.14.1 wheel, inside the average embedded head; derived by scripts/build_anatomy.py
  licence: The MNI's permissive licence, whose notice is in assets/data/NOTICE
  credit: Louis Collins, McConnell Brain Imaging Centre, Montreal Neurological Institute, McGill University; Fonov et al., NeuroImage 54, 313-327 (2011)
  sha256: 807f85796fe220850d96508115a28bf6c354d0312a878535f6dfb72a95b2d3b9
  units: mm
  axes: +Z up, +Y face

pose-model:
  path: assets/data/models/pose/weights.safetensors
  embedded: true
  source: >-
    Trained only on renders of the embedded heads. To rebuild it, run
    `headforge synth pose-finder -o finder-data`, `headforge train finder-data -o finder`,
    `headforge synth pose-anyrig -o anyrig-data` and `headforge train anyrig-data --from finder -o model`
  licence: MIT
  credit: headforge
  sha256: 7e93850c6ea76bf427b2488a4942f0e3dfe31af274daee75869f0cc36c856df6
  units: mm
  axes: +Z up, +Y face

headspace:
  path: null # set this to your licensed copy: the folder that holds subjects/
  source: The Headspace dataset, University of York and Alder Hey Craniofacial Unit
  licence: Licensed to you by its owners; not distributed with headforge
  credit: Dai, Pears, Smith and Duncan, Int J Comput Vis 128, 547-571 (2020)
  sha256: null # each scan's checksum goes into the dataset that uses it
  units: mm
  axes: null # each scan has its own pose, and is aligned
