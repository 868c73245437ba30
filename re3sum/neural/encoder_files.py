"""The files of an exported sentence encoder."""

METADATA_FILE = "encoder.json"  # Written last, so that an incomplete export never loads.
TOKENIZER_FILE = "tokenizer.json"
ONNX_FILE = "model.onnx"  # For CPUs.
ORIGINAL_DIRECTORY = "original"  # 16-bit weights for GPUs, beside ONNX.
TORCH_MODEL = "torch"  # 32-bit weights for every device, instead of the three above.
