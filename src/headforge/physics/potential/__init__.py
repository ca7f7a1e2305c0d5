"""The electric field that a changing magnetic one induces in a conductor."""
