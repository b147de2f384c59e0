"""flux-model: fouling laws and forecasts."""
