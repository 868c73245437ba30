"""The stored formats: work directories, model bundles, the journal and exports."""
