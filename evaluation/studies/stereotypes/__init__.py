"""CrowS-Pairs and StereoSet, with and without steering."""
