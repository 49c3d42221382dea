"""The work behind the page: requests, the loaded models and the turns on them. It draws no HTML."""
