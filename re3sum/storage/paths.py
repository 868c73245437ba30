"""The names of the files and directories in a work directory."""

CURRENT_MODEL_FILE = "current-model.json"
MODELS_DIRECTORY = "models"
JOURNAL_FILE = "journal.jsonl"
REVIEW_FILE = "review.sqlite3"
CACHE_DIRECTORY = "cache"
PROJECT_FILE = "pipeline.toml"
RECENT_ROWS_FILE = "recent-rows.npy"
LAST_RUN_FILE = "last-run.json"
SCRATCH_DIRECTORY = "scratch"
ADDED_VECTORS_DIRECTORY = "added-vectors"
ADDED_DRAFTS_FILE = "added-drafts.json"
METADATA_FILE = "metadata.parquet"  # In a model and in the output of `prepare`: one row per archive row.
