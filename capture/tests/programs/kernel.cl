/* The Makefile gives it a name. */
kernel void NAME(void) {}
