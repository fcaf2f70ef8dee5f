"""Everything that runs on OpenCL devices: scanning and training."""

from wild_kernels.runtime import expose_bundled_runtime

# The OpenCL loader looks for drivers once, and on Windows importing pyopencl already needs the loader.
expose_bundled_runtime()
