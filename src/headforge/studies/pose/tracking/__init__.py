"""The tracker's geometry and motion features, shared by training and prediction."""
