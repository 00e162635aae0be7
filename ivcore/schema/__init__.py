"""What a study says: inputs, variables, elements, and the specification that they resolve to."""
