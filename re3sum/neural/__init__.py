"""What the models share: devices, stored weights, encoders and the training loop."""
