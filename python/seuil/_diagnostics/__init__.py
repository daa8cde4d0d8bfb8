"""The checks behind the findings. A finding is both statistically significant and large."""
