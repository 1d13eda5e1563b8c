"""The kernel SVM's dual, solved a working set at a time."""
