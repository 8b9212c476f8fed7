# tests/bench/run runs every benchmark.
