"""The deciding core: state machines, the decision round and its records. Nothing here does I/O."""
