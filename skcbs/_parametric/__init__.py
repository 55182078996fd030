"""All that is particular to `ParametricLogit`: its likelihood, its estimate, its covariance and its checks."""
