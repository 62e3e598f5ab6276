"""The dashboard: one page, fed over a WebSocket by a live session or a stored one."""
