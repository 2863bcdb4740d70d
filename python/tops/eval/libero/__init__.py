"""LIBERO: five suites of tasks for a Panda arm, seen by two cameras."""
