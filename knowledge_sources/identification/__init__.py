"""From streams to names, and from names to scenes, alerts and events."""
