"""Reading data sets, runs on disk, metrics, reports and the benchmark."""

if __name__ != "selfdebias.evaluation":  # From a checkout it could be imported twice, with two classes of each name.
    raise ImportError("Import this as selfdebias.evaluation.")
