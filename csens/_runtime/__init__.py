"""What every layer stands on: devices, threads, seeds, compiling, limits and option checks."""
