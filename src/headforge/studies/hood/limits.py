"""What every hood report must say."""

LIMITS = (
    "The solver is checked against closed forms and against another solver, not against physical tests. "
    "It does not replace homologation."
)
# As eval/hood_solver.py measures them, on procedural hoods.
_MESH_ERRORS = {
    "draft": "HIC differs from the fine setting's by 21% on average",
    "standard": "HIC differs from the fine setting's by 13% on average",
    "fine": "HIC differs from that of a mesh twice as fine by 8% on average",
}


def mesh_error(setting: str | None) -> str:
    if setting is None:
        return (
            "The deck is solved as meshed, and its mesh error is unknown. "
            "A ribbed hood at 12 mm reads 10 to 40% above "
            "the same at 6 mm: try --setting fine."
        )
    return (
        f"Mesh error at the {setting} setting: {_MESH_ERRORS[setting]}, and more where the hood bottoms out."
        " A 5 mm deck, coarsened to the standard setting, changed by 20% on average and by 50% at worst."
    )
