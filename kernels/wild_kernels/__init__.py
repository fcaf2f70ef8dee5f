"""Everything that runs on OpenCL devices: scanning and training."""
