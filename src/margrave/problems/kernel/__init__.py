"""Kernels, their matrices a tile at a time, and the kernel SVM's duality gap."""
