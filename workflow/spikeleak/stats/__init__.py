"""ROC metrics, their intervals, and bounds on epsilon."""
