"""The step actions. Each reads the inputs and settings of its `StepContext` and writes its directory."""
