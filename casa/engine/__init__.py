"""The blackboard, the agenda, the scheduler and the session, and what stages compute with."""
