"""Where the bus and the dashboard listen unless they are told otherwise."""

DEFAULT_HOST = "127.0.0.1"
"""Loopback, so that nothing reaches the network by default."""
DEFAULT_PORT = 5750
"""The bus publishes its records here, and takes the yaw on the next port."""
DEFAULT_WEB_PORT = 8750
"""The dashboard's."""
