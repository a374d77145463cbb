"""Point spread functions: from optics, from beads, from the image itself, and put right."""
