"""Fisher's exact test, its corrections, and the verdicts on itemsets. They know arrays only."""
