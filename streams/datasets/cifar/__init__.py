"""CIFAR-20, and the files of CIFAR-100 that it is made from."""
