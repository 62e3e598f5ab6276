"""ROS 2: one `mapping` from records to messages, which a `bag` stores and a `bridge` hands to the live `node`."""
