"""From the results of many files to the tables and the page of a nest study."""
