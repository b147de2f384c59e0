"""The jobs of distillation-model."""
