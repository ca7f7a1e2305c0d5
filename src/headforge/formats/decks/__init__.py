"""Finite-element decks: LS-DYNA, Nastran, Abaqus, and bare surfaces."""
