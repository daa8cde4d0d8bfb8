"""The thin API over the kernel: the sweep, its rates, and the rules that select a cut."""
