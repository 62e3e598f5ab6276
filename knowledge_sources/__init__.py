"""The stages that run on the blackboard. None of them can see the simulator."""
