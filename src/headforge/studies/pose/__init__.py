"""Head motion in MRI, in six degrees of freedom, from cameras in the bore."""
