"""From the features of scanned frames to the files that a researcher gets."""
