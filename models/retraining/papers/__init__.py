"""The methods of the two papers, and how they compare with ours."""
