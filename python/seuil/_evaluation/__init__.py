"""The data and the estimates of choosing a policy and measuring it."""
