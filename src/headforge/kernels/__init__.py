"""What compiled kernels are written with: SIMD lanes, vectors, tensors and voxel meshes."""
