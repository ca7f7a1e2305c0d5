"""What every tms report must say."""

DEEPEST_MM = 35
LIMITS = (
    "The solver is checked against a closed form and against SimNIBS, "
    "with standard isotropic conductivities. "
    "It is for research, not for planning treatment."
)
