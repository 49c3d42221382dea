"""Reading data sets, runs on disk, metrics, reports and the benchmark."""
