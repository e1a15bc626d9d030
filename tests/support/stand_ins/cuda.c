/* A stand-in for libcuda.so.1, whose cuInit returns FAKE_CUINIT. */
#include <stdlib.h>

int cuInit(unsigned int flags) { return getenv("FAKE_CUINIT") ? atoi(getenv("FAKE_CUINIT")) : 0; }
