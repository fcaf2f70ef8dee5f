"""Folders of results on the researcher's disk, and the reports and exports made from them."""
