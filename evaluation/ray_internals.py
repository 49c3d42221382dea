"""The private names of Ray that are used here. It has no public switch for either."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def local_only() -> Iterator[None]:
    """A Ray that is started within this listens on loopback only, and calls no other host."""
    with (
        # With clusters switched off, Ray listens on loopback. New processes read the variable; this one already has.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and statistics off, Ray's API server calls the cloud providers' metadata services.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
