"""`headforge pose import`. It tracks the footage before it stores it, so it stands above both of those."""
