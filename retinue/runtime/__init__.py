"""The live side: trio tasks, the tick, the outbox, planner workers and recovery."""
